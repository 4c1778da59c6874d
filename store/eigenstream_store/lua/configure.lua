#!lua
-- Create a stream or change its settings, unless someone else has since the caller looked.
-- ARGV: stream, generation, revision as last seen (0 to create), own settings, settings in force,
--       the rank of a new stream, entries...
local name, generation, revision = ARGV[1], ARGV[2], tonumber(ARGV[3])
local meta = own('meta', name)
local found = call('HMGET', meta, 'generation', 'revision')
if (found[1] or generation) ~= generation or tonumber(found[2] or 0) ~= revision then return false end

if revision == 0 then
  call('HSET', meta, 'generation', generation, 'created_at', now(), 'rows_accepted', 0, 'rows_scored', 0,
    'entries', 0, 'queued_bytes', 0, 'commit', '', 'offset', '0-0', 'saved', '0-0', 'status', '{}', 'features', '[]')
  call('ZADD', shared('streams'), 0, name)
  call('ZADD', shared('ranks'), ARGV[6], name)
end
call('HSET', meta, 'revision', revision + 1, 'own_settings', ARGV[4], 'settings', ARGV[5])
append_entries(name, log_counts(name), 7)
return 1
