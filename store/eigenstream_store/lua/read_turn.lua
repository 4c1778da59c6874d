#!lua flags=no-writes
-- Read a bounded amount of work: entries from the streams that have waited longest, and streams that are due.
-- ARGV: bytes in all, bytes per stream
-- Returns the time, the server's history, and for each stream:
-- name, generation, last commit, entries, how many more are queued.
local budget, share = tonumber(ARGV[1]), tonumber(ARGV[2])
local work, seen = {}, {}

local function read(name)
  if seen[name] then return end
  seen[name] = true
  local meta = call('HMGET', own('meta', name), 'generation', 'commit', 'offset', 'entries', 'queued_bytes')
  local queued, entries = meta[4] - string.match(meta[3], '%d+$'), {}
  if queued > 0 then
    local count = math.max(1, math.min(1000, math.floor(share * queued / meta[5])))
    entries = call('XRANGE', own('log', name), '(' .. meta[3], '+', 'COUNT', count)
    budget = budget - #entries * meta[5] / queued
  end
  table.insert(work, { name, meta[1], meta[2], entries, queued - #entries })
end

for _, name in ipairs(call('ZRANGE', shared('ready'), 0, 63)) do
  if budget <= 0 then break end
  read(name)
end
for _, name in ipairs(call('ZRANGE', shared('due'), 0, now(), 'BYSCORE', 'LIMIT', 0, 16)) do read(name) end
return { now(), server_history(), work }
