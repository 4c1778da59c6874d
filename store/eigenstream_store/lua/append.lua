#!lua
-- Append entries to a stream's log, once per idempotency key.
-- ARGV: stream, generation or '', key or '', digest of the body, stream limit, partition limit,
--       the mark that hurries the worker or '', entries...
local name, generation, key, digest = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local meta = call('HMGET', own('meta', name), 'generation', 'queued_bytes')
if not meta[1] or (generation ~= '' and generation ~= meta[1]) then return { 'unknown' } end

local earlier = key ~= '' and call('HGET', own('requests', name), key)
if earlier then
  local first_row, sequence, earlier_digest = struct.unpack('<dds', earlier)
  if earlier_digest ~= digest then return { 'reused' } end
  -- A write, so that the WAIT that follows also covers the first request.
  call('HINCRBY', shared('totals'), 'batches_repeated', 1)
  if ARGV[7] ~= '' then call('PUBLISH', 'es:commit', name) end -- its rows may have been scored long ago
  return { 'ok', meta[1], first_row, sequence }
end

local bytes = 0
for i = 9, #ARGV, 3 do bytes = bytes + #ARGV[i] end
local full = full_queue(tonumber(meta[2]), bytes, tonumber(ARGV[5]), tonumber(ARGV[6]))
if full then return { full } end

local first_row, sequence = append_entries(name, 8, ARGV[7])
if key ~= '' then
  call('HSET', own('requests', name), key, struct.pack('<dds', first_row, sequence, digest))
  call('ZADD', own('request_times', name), now(), key)
end
return { 'ok', meta[1], first_row, sequence }
