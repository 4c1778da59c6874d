#!lua flags=allow-oom
-- Pin or unpin a snapshot, if retention has not just taken it.
-- ARGV: stream, version, the most pins that the stream may have (0 to unpin)
local name, version, most = ARGV[1], ARGV[2], tonumber(ARGV[3])
local pins = own('pins', name)
if not call('ZSCORE', own('versions', name), version) then return 'unknown' end
if most > 0 and call('SISMEMBER', pins, version) == 0 and call('SCARD', pins) >= most then return 'full' end
call(most > 0 and 'SADD' or 'SREM', pins, version)
return 'ok'
