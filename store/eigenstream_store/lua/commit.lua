#!lua flags=allow-oom
-- Write the results of a turn. A stream's are written only if the lease is still held, the stream is the same
-- generation, and nothing was committed for it since it was read, so repeating a commit changes nothing.
-- ARGV: token, history bytes per stream, resolved incidents per partition, the server's history as read,
--       then for each stream: name, generation, id of the last commit, id of this one, number of steps, and each step as its length,
--       its name and its arguments.
-- A step is one of `steps` below or a Redis command. Returns whether more work is ready, or nil without the lease.
local INCIDENTS_PER_STREAM = 1000
if not holds_lease('worker', ARGV[1]) then return false end
if ARGV[4] ~= server_history() then return 1 end -- the entries that were read may be gone

local steps = {}

function steps.advance(name, offset, rows, bytes, entries, last_arrival)
  local meta = own('meta', name)
  call('HSET', meta, 'offset', offset, 'rows_scored', string.match(offset, '%d+'))
  local released = -(bytes + entries * ENTRY_OVERHEAD_BYTES)
  call('HINCRBY', shared('totals'), 'queued_bytes', released)
  call('HINCRBY', shared('totals'), 'rows_scored', rows)
  if call('HINCRBY', meta, 'queued_bytes', released) > 0 then
    call('ZADD', shared('ready'), now(), name) -- to the back of the line
    call('ZADD', shared('waiting'), last_arrival, name)
  else
    call('ZREM', shared('ready'), name)
    call('ZREM', shared('waiting'), name)
  end
end

local function forget_oldest(index, kept)
  for _, id in ipairs(call('ZRANGE', index, 0, -kept - 1)) do
    forget_incident(id, cjson.decode(call('HGET', shared('incidents'), id)).stream, 'resolved')
  end
end

function steps.incident(name, id, state, record)
  call('HSET', shared('incidents'), id, record)
  for _, index in ipairs({ shared(state), own(state, name) }) do call('ZADD', index, 0, id) end
  if state == 'resolved' then
    for _, index in ipairs({ shared('open'), own('open', name) }) do call('ZREM', index, id) end
    forget_oldest(own('resolved', name), INCIDENTS_PER_STREAM)
    forget_oldest(shared('resolved'), tonumber(ARGV[3]))
  end
end

function steps.evidence(_, id, evidence)
  if call('HEXISTS', shared('incidents'), id) == 1 then call('HSET', shared('evidence'), id, evidence) end
end

function steps.event(_, kind, record) announce(kind, record) end
function steps.trim(name) trim_history(name, tonumber(ARGV[2])) end

local i, committed = 5, {}
while i <= #ARGV do
  local name, commit, step_count = ARGV[i], ARGV[i + 3], tonumber(ARGV[i + 4])
  local meta = call('HMGET', own('meta', name), 'generation', 'commit')
  local current = meta[1] == ARGV[i + 1] and meta[2] == ARGV[i + 2]
  i = i + 5
  for _ = 1, step_count do
    local last = i + ARGV[i]
    if current and steps[ARGV[i + 1]] then
      steps[ARGV[i + 1]](name, unpack(ARGV, i + 2, last))
    elseif current then
      call(unpack(ARGV, i + 1, last))
    end
    i = last + 1
  end
  if current then
    call('HSET', own('meta', name), 'commit', commit)
    table.insert(committed, name)
  end
end
if #committed > 0 then call('PUBLISH', 'es:commit', table.concat(committed, '\n')) end
return call('EXISTS', shared('ready')) + call('ZCOUNT', shared('due'), 0, now())
