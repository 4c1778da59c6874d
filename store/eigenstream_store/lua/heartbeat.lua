#!lua flags=allow-oom
-- Say that a process is alive, and return all of its role that are.
-- ARGV: role, name, seconds (0 to leave)
local key = own('members', ARGV[1])
call('ZADD', key, now() + ARGV[3], ARGV[2])
call('ZREMRANGEBYSCORE', key, 0, now())
return call('ZRANGE', key, 0, -1)
