#!lua
-- Add samples to a stream's staging log. They count against the same limits as its queue of rows.
-- ARGV: stream, digest of what the source says about it, the generation that was just told so or '',
--       stream limit, partition limit, data
local name, digest, data = ARGV[1], ARGV[2], ARGV[6]
local key = own('meta', name)
local meta = call('HMGET', key, 'generation', 'queued_bytes', 'staged_bytes', 'introduced')
local is_introduced = meta[4] and string.find(meta[4], digest, 1, true)
if not meta[1] or not (is_introduced or ARGV[3] == meta[1]) then return 'unknown' end

local full = full_queue(meta[2] + (meta[3] or 0), #data, tonumber(ARGV[4]), tonumber(ARGV[5]))
if full then
  call('HSET', key, 'refused_at', now()) -- rows go on waiting for what the sender is not allowed to send
  return full
end

if not is_introduced then call('HSET', key, 'introduced', string.sub(digest .. (meta[4] or ''), 1, 8 * #digest)) end
local entry = struct.pack('<d', now()) .. data
call('RPUSH', own('staging', name), entry)
call('HINCRBY', key, 'staged_bytes', #entry)
call('HINCRBY', shared('totals'), 'queued_bytes', #entry)
if call('ZADD', shared('staged'), 'LT', 'CH', now(), name) == 1 then call('PUBLISH', 'es:staged', partition) end
return 'ok'
