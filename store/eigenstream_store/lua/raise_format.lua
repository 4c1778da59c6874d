#!lua flags=allow-oom
-- Raise the data's format version, and never lower it. It must work on a full Redis, or no worker could start to free it.
-- ARGV: the version
if tonumber(call('GET', shared('format')) or 0) < tonumber(ARGV[1]) then call('SET', shared('format'), ARGV[1]) end
