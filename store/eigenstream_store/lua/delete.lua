#!lua flags=allow-oom
-- Delete a stream with all that it has. Its open incidents end, so that their alerts do too.
-- ARGV: stream, generation or '', entries as last seen or '', the kinds of its keys...
local name = ARGV[1]
local meta = call('HMGET', own('meta', name), 'generation', 'entries', 'queued_bytes', 'rows_accepted', 'rows_scored',
  'staged_bytes')
if not meta[1] or (ARGV[2] ~= '' and ARGV[2] ~= meta[1]) or (ARGV[3] ~= '' and ARGV[3] ~= meta[2]) then return 0 end
if ARGV[3] ~= '' and call('ZSCORE', shared('staged'), name) then return 0 end

for _, state in ipairs({ 'open', 'resolved' }) do
  for _, id in ipairs(call('ZRANGE', own(state, name), 0, -1)) do
    if state == 'open' then announce('deleted ' .. now(), call('HGET', shared('incidents'), id)) end
    forget_incident(id, name, state)
  end
end
for _, kind in ipairs({ 'streams', 'ranks', 'ready', 'waiting', 'due', 'staged' }) do call('ZREM', shared(kind), name) end
for i = 4, #ARGV do call('UNLINK', own(ARGV[i], name)) end
call('HINCRBY', shared('totals'), 'queued_bytes', 0 - meta[3] - (meta[6] or 0))
call('HINCRBY', shared('totals'), 'rows_deleted', meta[4] - meta[5])
call('PUBLISH', 'es:commit', name)
return 1
