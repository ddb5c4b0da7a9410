-- The state of a key or a tag. Times are ms on the server's clock.
--
-- A value key holds a lease, an entry, or a lease followed by the entry that it will replace:
--   L <stamp> <holder> <ends> <cap>\n
--   2 <stamp> <storedAt> <freshMs, or -1 for ever> <staleMs> <1 if cut short by a cap> <dependencies>\n<payload>
-- A stamp is `<id>@<epoch>`, and counts only in that epoch. An entry keeps the stamp of its lease, and ends at the
-- lease's cap unless that is 0. A tag's value key holds a stamp alone, whose id ends in the time it was made.
--
-- The hash beside it exists only while there are writers or waiters, and a tag's for TAG_MEMORY_MS longer:
--   mark:<id>  `<ends> <delay>`, a write in progress
--   settle     until when the database's replicas may lack the last write
--   written    when the last write ended, or later
--   wait:<id>  a process to wake when the lease ends
local state = {}

-- A load that learns its tags from its value asks afterwards whether they were written meanwhile.
state.TAG_MEMORY_MS = 10000

function state.now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Gives the lease and the entry, each if there is one that has not ended.
function state.parse(text, epoch, now)
  local lease, entry
  local stamp, holder, ends, cap, rest = string.match(text, '^L (%S+) (%S+) (%d+) (%d+)\n()')
  if stamp then
    ends = tonumber(ends)
    if ends > now and string.sub(stamp, -#epoch) == epoch then
      lease = { stamp = stamp, holder = holder, ends = ends, cap = tonumber(cap) }
    end
    if rest > #text then return lease end
    text = string.sub(text, rest)
  end
  local entryStamp, entryEpoch, storedAt, freshMs, staleMs =
    string.match(text, '^2 ([%w.]+@(%w+)) (%d+) (%-?%d+) (%d+) ')
  if entryEpoch == epoch then
    entry = { stamp = entryStamp, text = text, ends = freshMs == '-1' and math.huge or storedAt + freshMs + staleMs }
    if entry.ends <= now then entry = nil end
  end
  return lease, entry
end

function state.read(valueKey, epoch, now)
  -- MGET, because a key of another type is a miss, not an error.
  return state.parse(redis.call('MGET', valueKey)[1] or '', epoch, now)
end

function state.set(valueKey, text, ends)
  if ends == math.huge then return redis.call('SET', valueKey, text) end
  return redis.call('SET', valueKey, text, 'PXAT', string.format('%d', ends))
end

function state.save(valueKey, lease, entry)
  local text, ends = entry and entry.text or '', entry and entry.ends or 0
  if lease then
    text = string.format('L %s %s %d %d\n', lease.stamp, lease.holder, lease.ends, lease.cap) .. text
    ends = math.max(ends, lease.ends)
  end
  if text == '' then return redis.call('DEL', valueKey) end
  return state.set(valueKey, text, ends)
end

-- Gives whether a write is in progress, and `settle`. It stops at the first mark that stands and removes the others
-- that it meets, so a call costs the same however many writers there are.
function state.readWrites(stateKey, now, memoryMs)
  local settle = tonumber(redis.call('HGET', stateKey, 'settle')) or 0
  local cursor, isMarked, hasSwept = '0', false, false
  repeat
    local page = redis.call('HSCAN', stateKey, cursor, 'MATCH', 'mark:*')
    local fields = page[2]
    cursor = page[1]
    for i = 1, #fields, 2 do
      local ends, delay = string.match(fields[i + 1], '(%d+) (%d+)')
      isMarked = tonumber(ends) > now
      if isMarked then break end
      -- A writer that died may have committed at any time up to the end of its mark.
      settle, hasSwept = math.max(settle, ends + delay), true
      redis.call('HDEL', stateKey, fields[i])
    end
  until isMarked or cursor == '0'
  if hasSwept then
    redis.call('HSET', stateKey, 'settle', string.format('%d', settle), 'written', string.format('%d', now))
    if not isMarked then redis.call('PEXPIREAT', stateKey, string.format('%d', settle + (memoryMs or 0))) end
  end
  return isMarked, settle
end

-- Takes pairs of a value key and its hash, and gives whether any has writers or waiters. Most batches have none.
function state.isContended(keys)
  local stateKeys = {}
  for i = 1, math.floor(#keys / 2) do stateKeys[i] = keys[2 * i] end
  return redis.call('EXISTS', unpack(stateKeys)) > 0
end

function state.keepFor(key, ms)
  if redis.call('PTTL', key) < ms then redis.call('PEXPIRE', key, string.format('%d', ms)) end
end

function state.wakeWaiters(stateKey, inboxPrefix)
  for _, field in ipairs(redis.call('HKEYS', stateKey)) do
    local id, instance = string.match(field, '^wait:(([^.]*).*)')
    if id then
      redis.call('HDEL', stateKey, field)
      redis.pcall('PUBLISH', inboxPrefix .. instance, id)
    end
  end
end

-- Gives the bytes that the cache may still take, and what Redis evicts: 'none', 'volatile', 'allkeys' or 'unknown'.
-- A Redis that evicts nothing refuses locks and limiters once it is full, so the last tenth is left to them.
function state.readMemory()
  local info = redis.pcall('INFO', 'memory')
  local limit = type(info) == 'string' and tonumber(string.match(info, '\nmaxmemory:(%d+)'))
  if not limit then return math.huge, 'unknown' end
  if limit == 0 then return math.huge, 'none' end
  local policy = string.match(info, '\nmaxmemory_policy:(%a+)') or 'unknown'
  if policy ~= 'noeviction' then return math.huge, policy end
  return limit * 0.9 - (string.match(info, '\nused_memory:(%d+)') or 0), 'none'
end

return state
