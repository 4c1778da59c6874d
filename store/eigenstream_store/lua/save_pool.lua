#!lua flags=allow-oom
-- Save what a group has learned, unless it was redefined or saved by someone else since it was read.
-- ARGV: name, generation, revision as read, status, pool
local key = own('groups', ARGV[1])
local seen = call('HMGET', key, 'generation', 'revision')
if seen[1] ~= ARGV[2] or seen[2] ~= ARGV[3] then return 0 end
call('HSET', key, 'revision', ARGV[3] + 1, 'status', ARGV[4], 'pool', ARGV[5])
return 1
