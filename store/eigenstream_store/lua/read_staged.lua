#!lua flags=no-writes
-- Read a bounded amount of staged samples, from the streams that have waited longest or whose rows are overdue.
-- ARGV: bytes in all, bytes per stream
-- Returns the time, the server's history, when the first stream is due, and for each stream that is: name,
-- generation, steps so far, settings, report, when samples were last refused, state, entries,
-- how many more are staged.
local budget, share = tonumber(ARGV[1]), tonumber(ARGV[2])
local work = {}
for _, name in ipairs(call('ZRANGE', shared('staged'), 0, now(), 'BYSCORE', 'LIMIT', 0, 64)) do
  if budget <= 0 then break end
  local meta = call('HMGET', own('meta', name),
    'generation', 'assembled', 'settings', 'samples', 'refused_at', 'staged_bytes')
  local state, staged, entries = call('GET', own('assembly', name)) or '', call('LLEN', own('staging', name)), {}
  if staged > 0 then
    local count = math.max(1, math.min(1000, math.floor(share * staged / meta[6])))
    entries = call('LRANGE', own('staging', name), 0, count - 1)
    budget = budget - #entries * meta[6] / staged
  end
  budget = budget - #state
  table.insert(work,
    { name, meta[1], meta[2] or '0', meta[3], meta[4] or '{}', meta[5] or '0', state, entries, staged - #entries })
end
return { now(), #work > 0 and server_history() or '',
  call('ZRANGE', shared('staged'), 0, 0, 'WITHSCORES')[2] or 'inf', work }
