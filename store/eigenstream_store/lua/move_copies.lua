#!lua flags=allow-oom
-- Give a partition's copied keys their real names, or delete them. Returns how many there were.
-- ARGV: the prefix of the copies, 'keep' or 'delete'
local count, cursor = 0, '0'
repeat
  local page = call('SCAN', cursor, 'MATCH', ARGV[1] .. '*', 'COUNT', 10000)
  for _, copy in ipairs(page[2]) do
    if call('EXISTS', copy) == 1 then -- SCAN may name a key twice
      count = count + 1
      if ARGV[2] == 'keep' then
        call('RENAME', copy, shared(string.sub(copy, #ARGV[1] + 1)))
      else
        call('UNLINK', copy)
      end
    end
  end
  cursor = page[1]
until cursor == '0'
return count
