#!lua flags=allow-oom
-- Trade staged samples for rows, if the lease is still held and no other step came since they were read.
-- ARGV: token, stream, generation, steps as read, entries taken, their bytes, state, report,
--       when to look again or '', the server's history as read, log entries...
-- Returns whether it was done, or nil without the lease.
if not holds_lease('worker', ARGV[1]) then return false end
if ARGV[10] ~= server_history() then return 0 end -- the entries that were read may be gone
local name = ARGV[2]
local key = own('meta', name)
local meta = call('HMGET', key, 'generation', 'assembled')
if meta[1] ~= ARGV[3] or (meta[2] or '0') ~= ARGV[4] then return 0 end

call('LTRIM', own('staging', name), ARGV[5], -1)
call('HINCRBY', key, 'staged_bytes', 0 - ARGV[6])
call('HINCRBY', shared('totals'), 'queued_bytes', 0 - ARGV[6])
call('SET', own('assembly', name), ARGV[7])
call('HSET', key, 'assembled', ARGV[4] + 1, 'samples', ARGV[8])
append_entries(name, log_counts(name), 11)

local due = call('EXISTS', own('staging', name)) == 1 and now() or ARGV[9]
if due == '' then call('ZREM', shared('staged'), name) else call('ZADD', shared('staged'), due, name) end
return 1
