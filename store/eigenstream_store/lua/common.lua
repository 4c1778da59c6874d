-- Put in at the top of every script. keys.py describes the keys.
-- Lua does not roll back, so a script makes all its checks before its first write.
local call = redis.call
local ENTRY_OVERHEAD_BYTES = 64

local function shared(kind) return KEYS[1] .. kind end
local function own(kind, name) return KEYS[1] .. kind .. ':' .. name end
local partition = string.match(KEYS[1], '%d+')

local clock
local function now()
  if not clock then
    local time = call('TIME')
    clock = string.format('%d.%06d', time[1], time[2])
  end
  return clock
end

local function holds_lease(role, token)
  return call('HGET', own('lease', role), 'token') == token
end

-- Changes with each restart and promotion, either of which may have taken back what a reader saw.
local function server_history() return string.match(call('INFO', 'replication'), 'master_replid:(%w+)') or '' end

-- Give a stream a turn, and wake the partition's worker unless it has work already and nobody is in a hurry.
local function mark_ready(name, hurry)
  local is_new = call('ZADD', shared('ready'), 'NX', now(), name) == 1
  if is_new then call('ZADD', shared('waiting'), 'NX', now(), name) end
  if hurry ~= '' or (is_new and call('ZCARD', shared('ready')) == 1) then
    call('PUBLISH', 'es:work', partition .. hurry)
  end
end

local function log_counts(name)
  return call('HMGET', own('meta', name), 'rows_accepted', 'entries', 'queued_bytes', 'generation')
end

-- Append the entries in ARGV[first..], three arguments each: kind, data, rows.
-- Returns the number of their first row, and the sequence of the last entry.
local function append_entries(name, counts, first, hurry)
  local meta = own('meta', name)
  local first_row, sequence = tonumber(counts[1]), tonumber(counts[2])
  if first > #ARGV then return first_row, sequence end
  local row, bytes = first_row, 0
  for i = first, #ARGV, 3 do
    row, sequence = row + ARGV[i + 2], sequence + 1
    bytes = bytes + #ARGV[i + 1] + ENTRY_OVERHEAD_BYTES
    local id = string.format('%d-%d', row, sequence)
    call('XADD', own('log', name), id, 'kind', ARGV[i], 'at', now(), 'data', ARGV[i + 1])
    if ARGV[i] == 'reset' or ARGV[i] == 'restore' then call('HSET', meta, 'replaced_by', sequence) end
  end
  call('HSET', meta, 'rows_accepted', row, 'entries', sequence, 'queued_bytes', counts[3] + bytes)
  call('HINCRBY', shared('totals'), 'queued_bytes', bytes)
  call('HINCRBY', shared('totals'), 'rows_accepted', row - first_row)
  mark_ready(name, hurry or '')
  return first_row, sequence
end

-- Which queue, if any, has no room for this many more bytes from a stream that has `queued` waiting.
-- A full partition still takes a little from each stream, so that a flood shuts out no quiet neighbour.
local function full_queue(queued, bytes, stream_limit, partition_limit)
  if queued >= stream_limit then return 'stream_full' end
  if queued + bytes <= stream_limit / 64 then return end
  if tonumber(call('HGET', shared('totals'), 'queued_bytes') or 0) >= partition_limit then return 'partition_full' end
end

local function announce(kind, record)
  -- With alert targets, the events are also their outbox, which has to outlast an outage.
  local kept = call('EXISTS', shared('cursors')) == 1 and 20000 or 1000
  call('XADD', shared('events'), 'MAXLEN', kept, '0-*', 'type', kind, 'incident', record)
  call('PUBLISH', 'es:event', partition)
end

local function forget_incident(id, name, state)
  call('ZREM', shared(state), id)
  call('ZREM', own(state, name), id)
  call('HDEL', shared('incidents'), id)
  call('HDEL', shared('evidence'), id)
end

-- Thin the snapshots to `kept`: the newer half stay, and older ones end up ever further apart.
local function trim_snapshots(name, kept)
  local listed, versions = call('ZRANGE', own('versions', name), 0, -1, 'WITHSCORES'), {}
  for i = 1, #listed, 2 do
    if call('SISMEMBER', own('pins', name), listed[i]) == 0 then
      table.insert(versions, { name = listed[i], time = tonumber(listed[i + 1]) })
    end
  end
  while #versions > kept do
    local victim, least = 1, math.huge
    for i = 2, #versions - math.max(2, math.floor(kept / 2)) do
      local gap = (versions[i + 1].time - versions[i - 1].time) / (now() - versions[i].time + 1)
      if gap < least then victim, least = i, gap end
    end
    local version = table.remove(versions, victim).name
    call('ZREM', own('versions', name), version)
    call('HDEL', own('snapshots', name), version, version .. ':file')
  end
end

-- Keep the newest `kept` idempotency keys, and up to 50,000 that are less than ten minutes old.
local function trim_requests(name, kept)
  local times = own('request_times', name)
  local count = call('ZCARD', times)
  if count <= kept then return end
  local excess = math.max(math.min(count - kept, call('ZCOUNT', times, 0, now() - 600)), count - 50000)
  if excess <= 0 then return end
  for _, key in ipairs(call('ZRANGE', times, 0, excess - 1)) do call('HDEL', own('requests', name), key) end
  call('ZREMRANGEBYRANK', times, 0, excess - 1)
end

-- Cut a stream's history down to about `budget` bytes. What the checkpoint does not cover always stays.
local function trim_history(name, budget)
  local meta = call('HMGET', own('meta', name), 'rows_scored', 'saved', 'row_bytes', 'score_bytes', 'snapshot_bytes')
  local function clamp(value, low, high) return math.floor(math.max(low, math.min(high, value))) end
  if meta[3] then
    local saved_row = tonumber(string.match(meta[2], '%d+'))
    local oldest_row = meta[1] - clamp(0.55 * budget / meta[3], 16, math.huge)
    call('XTRIM', own('log', name), 'MINID', oldest_row < saved_row and math.max(0, oldest_row) or meta[2])
    call('XTRIM', own('scores', name), 'MINID', math.max(0, meta[1] - clamp(0.25 * budget / meta[4], 200, math.huge)))
  end
  if meta[5] then trim_snapshots(name, clamp(0.15 * budget / meta[5], 2, 32)) end
  trim_requests(name, clamp(0.05 * budget / 200, 32, 50000))
end
