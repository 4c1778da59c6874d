#!lua flags=no-writes
-- List a partition's streams that pass the filters, as pairs of name and rank.
-- ARGV: 'name' or 'worst', the name to start after, limit, text that the name or a label's value holds,
--       labels as JSON, lowest rank, highest rank
local by_name, limit, search = ARGV[1] == 'name', tonumber(ARGV[3]), string.lower(ARGV[4])
local wanted, lowest, highest = cjson.decode(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])

local function holds_search(text) return string.find(string.lower(text), search, 1, true) end

local function matches(name)
  local found = holds_search(name)
  if found and not next(wanted) then return true end
  local labels = cjson.decode(call('HGET', own('meta', name), 'settings')).labels or {}
  for label, value in pairs(wanted) do
    if labels[label] ~= value then return false end
  end
  for _, value in pairs(labels) do found = found or holds_search(value) end
  return found
end

local found, start, step = {}, 0, math.max(limit, 100)
while true do
  local names = by_name and call('ZRANGE', shared('streams'), '(' .. ARGV[2], '+', 'BYLEX', 'LIMIT', start, step)
    or call('ZRANGE', shared('ranks'), lowest, highest, 'BYSCORE', 'LIMIT', start, step)
  for _, name in ipairs(names) do
    local rank = call('ZSCORE', shared('ranks'), name)
    if tonumber(rank) >= lowest and tonumber(rank) <= highest and matches(name) then
      table.insert(found, { name, rank })
      if #found == limit then return found end
    end
  end
  if #names < step then return found end
  start = start + step
end
