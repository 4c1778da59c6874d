#!lua
-- Append entries to a stream's log, once per idempotency key.
-- ARGV: stream, generation or '', key or '', digest of the body, stream limit, partition limit,
--       the mark that hurries the worker or '', entries...
local name, key, digest = ARGV[1], ARGV[3], ARGV[4]
local counts = log_counts(name)
local queued, generation = tonumber(counts[3]), counts[4]
if not generation or (ARGV[2] ~= '' and ARGV[2] ~= generation) then return { 'unknown' } end

local earlier = key ~= '' and call('HGET', own('requests', name), key)
if earlier then
  local first_row, sequence, earlier_digest = struct.unpack('<dds', earlier)
  if earlier_digest ~= digest then return { 'reused' } end
  -- A write, so that the WAIT that follows also covers the first request.
  call('HINCRBY', shared('totals'), 'batches_repeated', 1)
  if ARGV[7] ~= '' then call('PUBLISH', 'es:commit', name) end -- its rows may have been scored long ago
  return { 'ok', generation, first_row, sequence }
end

local bytes = 0
for i = 9, #ARGV, 3 do bytes = bytes + #ARGV[i] end
local full = full_queue(queued, bytes, tonumber(ARGV[5]), tonumber(ARGV[6]))
if full then return { full } end

local first_row, sequence = append_entries(name, counts, 8, ARGV[7])
if key ~= '' then
  call('HSET', own('requests', name), key, struct.pack('<dds', first_row, sequence, digest))
  call('ZADD', own('request_times', name), now(), key)
end
return { 'ok', generation, first_row, sequence }
