#!lua flags=allow-oom
-- Trim the history of some of a partition's streams, idle ones included.
-- ARGV: token, history bytes per stream, the last name swept or ''. Returns the last name swept, or nil at the end.
if not holds_lease('worker', ARGV[1]) then return false end
local names = call('ZRANGE', shared('streams'), '(' .. ARGV[3], '+', 'BYLEX', 'LIMIT', 0, 50)
for _, name in ipairs(names) do trim_history(name, tonumber(ARGV[2])) end
return names[#names] or false
