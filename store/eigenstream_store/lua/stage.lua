#!lua
-- Add samples to a stream's staging log. They count against the same limits as its queue of rows.
-- ARGV: stream, digest of the source's labels, the generation that was just given them or '',
--       stream limit, partition limit, data
local name, digest, data = ARGV[1], ARGV[2], ARGV[6]
local key = own('meta', name)
local meta = call('HMGET', key, 'generation', 'queued_bytes', 'staged_bytes', 'digests', 'digested', 'revision')
if not meta[1] then return 'unknown' end
local digests = meta[4] or ''
local is_known = string.find(digests, digest, 1, true)
if ARGV[3] ~= meta[1] then
  if meta[5] ~= meta[6] then call('HDEL', key, 'digests') end -- new settings may have dropped the source's labels
  if meta[5] ~= meta[6] or not is_known then return 'unknown' end
else
  call('HSET', key, 'digested', meta[6], 'digests', is_known and digests or string.sub(digest .. digests, 1, 8 * #digest))
end

local full = full_queue(meta[2] + (meta[3] or 0), #data, tonumber(ARGV[4]), tonumber(ARGV[5]))
if full then
  call('HSET', key, 'refused_at', now()) -- rows go on waiting for what the sender is not allowed to send
  return full
end

local entry = struct.pack('<d', now()) .. data
call('RPUSH', own('staging', name), entry)
call('HINCRBY', key, 'staged_bytes', #entry)
call('HINCRBY', shared('totals'), 'queued_bytes', #entry)
if call('ZADD', shared('staged'), 'LT', 'CH', now(), name) == 1 then call('PUBLISH', 'es:staged', partition) end
return 'ok'
