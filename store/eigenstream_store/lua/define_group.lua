#!lua flags=allow-oom
-- Create, redefine or delete a group. One whose definition changes starts again, under a new generation.
-- ARGV: name, definition or '' to delete, generation, the most groups
-- Returns 0 if there is no room for the group, or none to delete.
local groups, pool = shared('groups'), own('groups', ARGV[1])
local before = call('HGET', groups, ARGV[1])
if before == ARGV[2] then return 1 end
if not before and (ARGV[2] == '' or call('HLEN', groups) >= tonumber(ARGV[4])) then return 0 end
call('UNLINK', pool)
if ARGV[2] == '' then return call('HDEL', groups, ARGV[1]) end
call('HSET', groups, ARGV[1], ARGV[2])
call('HSET', pool, 'definition', ARGV[2], 'generation', ARGV[3], 'revision', 0, 'status', '{}')
return 1
