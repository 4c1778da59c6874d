#!lua flags=allow-oom
-- Make these the partition's alert targets: a new one starts at the given event, and any other is forgotten.
-- ARGV: token, sequence, names... Returns nil without the lease.
if not holds_lease('notifier', ARGV[1]) then return false end
local cursors, wanted = shared('cursors'), {}
for i = 3, #ARGV do
  wanted[ARGV[i]] = true
  call('HSETNX', cursors, ARGV[i], ARGV[2])
end
for _, target in ipairs(call('HKEYS', cursors)) do
  if not wanted[target] then
    call('HDEL', cursors, target)
    call('UNLINK', own('cursors', target))
  end
end
return 1
