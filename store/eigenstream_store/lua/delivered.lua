#!lua flags=allow-oom
-- Note how far an alert target has come, and let go of the events that no target needs any more.
-- ARGV: token, target, sequence, then optionally an incident id and what the target was told ('' to forget it)
-- Returns nil without the lease.
local KEPT_FOR_LISTENERS = 1000
if not holds_lease('notifier', ARGV[1]) then return false end
call('HSET', shared('cursors'), ARGV[2], ARGV[3])
if ARGV[5] == '' then
  call('HDEL', own('cursors', ARGV[2]), ARGV[4])
elseif ARGV[5] then
  call('HSET', own('cursors', ARGV[2]), ARGV[4], ARGV[5])
end
local slowest = math.min(unpack(call('HVALS', shared('cursors'))))
if slowest > KEPT_FOR_LISTENERS then
  call('XTRIM', shared('events'), 'MINID', string.format('0-%d', slowest - KEPT_FOR_LISTENERS + 1))
end
return 1
