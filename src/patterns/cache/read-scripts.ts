import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import { STATE_FUNCTIONS } from './state.js'

/** MGET, with each key's remaining time: `[value, pttl]` for each. */
export const READ_TIMED = defineScript(
  `
local readings = redis.call('MGET', unpack(KEYS))
for i, key in ipairs(KEYS) do
  readings[i] = { readings[i], readings[i] and redis.call('PTTL', key) or 0 }
end
return readings
`,
  reply.list(reply.tuple(reply.nullable(reply.text), reply.integer)),
  { takesManyKeys: true, isRepeatable: true },
)

export type ClaimReply =
  | ['hit', text: string, pttl: number]
  | ['lease']
  | ['busy', holder: string, remainingMs: number]
  | ['writing']

/**
 * Gives the entry, or a lease to load it, or says why not.
 *
 * A takeover leaves the older lease standing, and the first to fill wins: were it revoked, a loader that is slower
 * than `wait` would be overtaken every time, and nothing would ever be stored.
 */
export const CLAIM = defineScript(
  `${STATE_FUNCTIONS}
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
`,
  reply.variants({
    hit: [reply.text, reply.integer],
    lease: [],
    busy: [reply.text, reply.integer],
    writing: [],
  }),
)

export const RENEW_LEASE = defineScript(
  `${STATE_FUNCTIONS}
local field, leaseMs = 'fill:' .. ARGV[1], tonumber(ARGV[2])
local lease = redis.call('HGET', stateKey, field)
if not lease then return 0 end
local _, cap = twoNumbers(lease)
redis.call('HSET', stateKey, field, (now + leaseMs) .. ' ' .. cap)
keepStateFor(leaseMs)
return 1
`,
  reply.integer,
  { isUrgent: true },
)

export const GIVE_UP_LEASE = defineScript(
  `${STATE_FUNCTIONS}
local id, inboxPrefix = ARGV[1], ARGV[2]
redis.call('HDEL', stateKey, 'fill:' .. id)
local state = readState()
if #state.leases == 0 then revokeLeases(state) end
wakeWaiters(state, inboxPrefix)
`,
  reply.ignored,
)

/** Stores the entry if its lease still stands. Gives for how long it is fresh (-1 is for ever), or 0 if refused. */
export const FILL = defineScript(
  `${STATE_FUNCTIONS}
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
if isReplacing then redis.pcall('PUBLISH', changesChannel, valueKey) end

local state = readState()
revokeLeases(state)
wakeWaiters(state, inboxPrefix)
return freshMs
`,
  reply.integer,
)

/**
 * Gives a tag's version before a load, and makes it last as long as the entry will (-1 is for ever). Gives nothing
 * while the tag is being written. A version made soon after a write ends at that write's deadline, and its entries with it.
 */
export const PIN_TAG = defineScript(
  `${STATE_FUNCTIONS}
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
`,
  reply.nullable(reply.text),
)
