// The cache's scripts as 0.1.0 sends them.

const STATE_FUNCTIONS = `
local valueKey, stateKey = KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function twoNumbers(text)
  local first, second = string.match(text, '(%d+) (%d+)')
  return tonumber(first), tonumber(second)
end

local function readState()
  local state = { leases = {}, waiters = {}, spentMarks = {}, busyUntil = 0, settle = 0, isMarked = false }
  local fields = redis.call('HGETALL', stateKey)
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    local kind = string.sub(name, 1, 5)
    if kind == 'fill:' then
      table.insert(state.leases, name)
      state.busyUntil = math.max(state.busyUntil, (twoNumbers(value)))
    elseif kind == 'wait:' then
      table.insert(state.waiters, name)
    elseif kind == 'mark:' then
      -- A writer that died may have committed at any time up to the end of its mark.
      local ends, delay = twoNumbers(value)
      if ends > now then state.isMarked = true
      elseif ends + delay > now then state.settle = math.max(state.settle, ends + delay)
      else table.insert(state.spentMarks, name) end
    elseif name == 'settle' then
      state.settle = math.max(state.settle, tonumber(value))
    elseif name == 'newest' then
      state.newest = value
    end
  end
  return state
end

local function keepStateFor(ms)
  if redis.call('PTTL', stateKey) < ms then redis.call('PEXPIRE', stateKey, ms) end
end

local function wakeWaiters(state, inboxPrefix)
  for _, name in ipairs(state.waiters) do
    local id = string.sub(name, 6)
    redis.call('HDEL', stateKey, name)
    redis.call('PUBLISH', inboxPrefix .. string.match(id, '^[^.]*'), id)
  end
end

local function revokeLeases(state)
  for _, name in ipairs(state.leases) do redis.call('HDEL', stateKey, name) end
  if state.newest then redis.call('HDEL', stateKey, 'newest') end
end
`

export const CLAIM = `${STATE_FUNCTIONS}
local id, leaseMs, rejectedHeader, leastFreshMs, overtake = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4]), ARGV[5]

-- MGET, because a key of another type is a miss, not an error.
local entry = overtake ~= 'replace' and redis.call('MGET', valueKey)[1]
if entry then
  local header, staleMs = string.match(entry, '^(1 (%d+) [^\\n]*)\\n')
  if header and header ~= rejectedHeader then
    local pttl = redis.call('PTTL', valueKey)
    if pttl < 0 or pttl - staleMs > leastFreshMs then return { 'hit', entry, pttl } end
  end
end

local state = readState()
if state.isMarked then return { 'writing' } end
if overtake == 'replace' then
  revokeLeases(state)
elseif state.busyUntil > now and overtake ~= 'anyone' and overtake ~= state.newest then
  redis.call('HSET', stateKey, 'wait:' .. id, '')
  return { 'busy', state.newest, state.busyUntil - now }
end

local cap = state.settle > now and state.settle or 0
redis.call('HSET', stateKey, 'fill:' .. id, (now + leaseMs) .. ' ' .. cap, 'newest', id)
keepStateFor(leaseMs)
return { 'lease' }
`

export const FILL = `${STATE_FUNCTIONS}
local id, freshMs, staleMs = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local tags, payload, inboxPrefix, changesChannel = ARGV[4], ARGV[5], ARGV[6], ARGV[7]

local lease = redis.call('HGET', stateKey, 'fill:' .. id)
if not lease then return 0 end

local _, cap = twoNumbers(lease)
local lifeMs = math.max(freshMs, 0)
if cap > 0 then
  if cap <= now then return 0 end
  freshMs = freshMs < 0 and cap - now or math.min(freshMs, cap - now)
  staleMs = math.min(staleMs, cap - now - freshMs)
  lifeMs = 0
end

local isReplacing = redis.call('EXISTS', valueKey) == 1
local entry = '1 ' .. staleMs .. ' ' .. lifeMs .. ' ' .. tags .. '\\n' .. payload
if freshMs < 0 then redis.call('SET', valueKey, entry) else redis.call('SET', valueKey, entry, 'PX', freshMs + staleMs) end
if isReplacing then redis.call('PUBLISH', changesChannel, valueKey) end

local state = readState()
revokeLeases(state)
wakeWaiters(state, inboxPrefix)
return freshMs
`

export const PIN_TAG = `${STATE_FUNCTIONS}
local newVersion, lifeMs = ARGV[1], tonumber(ARGV[2])
local state = readState()
if state.isMarked then return false end

local version = redis.call('GET', valueKey)
if state.settle > now then
  if version then return version end
  redis.call('SET', valueKey, '~' .. newVersion, 'PX', state.settle - now)
  return '~' .. newVersion
end

-- The tilde keeps a version that had to end from being prolonged in its last millisecond.
local pttl = redis.call('PTTL', valueKey)
if not version or string.sub(version, 1, 1) == '~' then version, pttl = newVersion, 0 end
if lifeMs < 0 then redis.call('SET', valueKey, version)
elseif pttl >= 0 and pttl < lifeMs then redis.call('SET', valueKey, version, 'PX', lifeMs) end
return version
`

export const INVALIDATE = `${STATE_FUNCTIONS}
local mark, markMs, delay = 'mark:' .. ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local inboxPrefix, changesChannel = ARGV[4], ARGV[5]

redis.call('UNLINK', valueKey)
local state = readState()
revokeLeases(state)
for _, name in ipairs(state.spentMarks) do redis.call('HDEL', stateKey, name) end

if markMs > 0 then
  redis.call('HSET', stateKey, mark, (now + markMs) .. ' ' .. delay)
else
  redis.call('HDEL', stateKey, mark)
  redis.call('HSET', stateKey, 'settle', math.max(state.settle, now + delay))
end
keepStateFor(math.max(1, markMs + delay))

wakeWaiters(state, inboxPrefix)
redis.call('PUBLISH', changesChannel, valueKey)
`
