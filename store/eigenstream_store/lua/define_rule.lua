#!lua flags=allow-oom
-- Set or delete a rule, and keep just the snapshots that rules start from. In separate steps, one request could
-- drop the snapshot of another whose rule was not yet written.
-- ARGV: name, rule or '' to delete, the most rules, then if it has a snapshot: its field and its file
-- Returns 0 if there is no room for the rule, or none to delete.
local rules, starts = shared('rules'), shared('starts')
local is_new = call('HEXISTS', rules, ARGV[1]) == 0
if is_new and (ARGV[2] == '' or call('HLEN', rules) >= tonumber(ARGV[3])) then return 0 end
if ARGV[2] == '' then call('HDEL', rules, ARGV[1]) else call('HSET', rules, ARGV[1], ARGV[2]) end
if ARGV[4] then call('HSET', starts, ARGV[4], ARGV[5]) end

local used = {}
for _, rule in ipairs(call('HVALS', rules)) do
  local start = cjson.decode(rule).settings.start_from
  if type(start) == 'table' then used[string.format('%d:', start.version) .. start.stream] = true end
end
for _, field in ipairs(call('HKEYS', starts)) do
  if not used[field] then call('HDEL', starts, field) end
end
return 1
