#!lua flags=allow-oom
-- Copy a partition's keys at one moment, so that a backup can read them at leisure.
-- ARGV: the prefix of the copies, the seconds that they last
-- Returns for each key: its name without the prefix, its type, and when it expires (negative for never).
local names, cursor = {}, '0'
repeat
  local page = call('SCAN', cursor, 'MATCH', shared('*'), 'COUNT', 10000)
  for _, key in ipairs(page[2]) do names[string.sub(key, #KEYS[1] + 1)] = true end
  cursor = page[1]
until cursor == '0'

local copied = {}
for name in pairs(names) do
  local key, copy = shared(name), ARGV[1] .. name
  local is_about_a_process = string.find(name, '^lease:') or string.find(name, '^members:')
  if not is_about_a_process and call('COPY', key, copy, 'REPLACE') == 1 then
    call('EXPIRE', copy, ARGV[2])
    table.insert(copied, { name, call('TYPE', key).ok, call('PEXPIRETIME', key) })
  end
end
return copied
