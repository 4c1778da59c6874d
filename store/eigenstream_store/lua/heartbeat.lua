#!lua flags=allow-oom
-- Say that a process is alive. Loads and loans are forgotten when one joins or leaves, as all shares change then.
-- ARGV: role, name, seconds (0 to leave), its load, and perhaps a partition and the process to lend it to
-- Returns all of its role that are alive, their loads, and who has been lent which partition.
local key = own('members', ARGV[1])
local loads, loans = key .. ':loads', key .. ':loans'
local has_joined = call('ZADD', key, now() + ARGV[3], ARGV[2]) == 1
local have_left = call('ZREMRANGEBYSCORE', key, 0, now()) > 0
if has_joined or have_left then
  call('DEL', loads, loans)
elseif ARGV[5] and call('HEXISTS', loads, ARGV[6]) == 1 then
  call('HSET', loans, ARGV[5], ARGV[6])
end
if ARGV[3] ~= '0' then call('HSET', loads, ARGV[2], ARGV[4]) end
return { call('ZRANGE', key, 0, -1), call('HGETALL', loads), call('HGETALL', loans) }
