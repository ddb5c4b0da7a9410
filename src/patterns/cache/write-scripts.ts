import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import { STATE_FUNCTIONS } from './state.js'

// Each starts with a delete. A full Redis then lets the script run, and WAIT has a write to wait for even on a repeat.

/**
 * Ends an entry or a tag's version, and every load that began before now. With `markMs` above zero a write begins,
 * and nothing is stored until it ends. Otherwise the write has ended, and its mark, if any, goes.
 */
export const INVALIDATE = defineScript(
  `${STATE_FUNCTIONS}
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
redis.pcall('PUBLISH', changesChannel, valueKey)
`,
  reply.ignored,
)

export const RENEW_MARK = defineScript(
  `${STATE_FUNCTIONS}
local field, markMs = 'mark:' .. ARGV[1], tonumber(ARGV[2])
local mark = redis.call('HGET', stateKey, field)
if not mark then return 0 end
local ends, delay = twoNumbers(mark)
if ends <= now then return 0 end

redis.call('UNLINK', valueKey)
redis.call('HSET', stateKey, field, (now + markMs) .. ' ' .. delay)
keepStateFor(markMs + delay)
return 1
`,
  reply.integer,
  { isUrgent: true },
)
