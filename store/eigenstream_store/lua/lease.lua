#!lua flags=allow-oom
-- Take or renew a partition's lease. The token is the fence: it stays good until someone else takes over.
-- ARGV: role, holder, token, seconds (0 to let go), whether to succeed an earlier process of the same name
-- Returns nil if the lease is another's, or else how many streams are ready or due.
local key = own('lease', ARGV[1])
local lease = call('HMGET', key, 'holder', 'token', 'expires')
local is_free = not lease[1] or tonumber(lease[3]) <= tonumber(now())
local is_inherited = ARGV[5] == '1' and lease[1] == ARGV[2]
if not (lease[2] == ARGV[3] or is_free or is_inherited) then return false end
call('HSET', key, 'holder', ARGV[2], 'token', ARGV[3], 'expires', now() + ARGV[4])
if ARGV[4] == '0' then call('PUBLISH', 'es:work', 'free') end
return call('ZCARD', shared('ready')) + call('ZCOUNT', shared('due'), 0, now())
