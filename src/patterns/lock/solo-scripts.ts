import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'

// Most locks are free when asked for and have no waiter when released. These two scripts serve that case with the
// fewest keys and calls, for a batch of locks at once, and leave every other case to the queue script.

/** A token is kept until the server's clock is this far past it, which covers a clock that steps back by less. */
export const FENCE_MS = 60_000

/** Takes each lock that nobody holds or waits for. Gives its token, or 0. */
export const takeScript = defineScript(
  `
local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local since = string.format('%s%06d', time[1], time[2])

local tokens = {}
for i = 1, #ARGV / 2 do
  local lock, fence, queue = KEYS[3 * i - 2], KEYS[3 * i - 1], KEYS[3 * i]
  tokens[i] = 0
  if redis.call('EXISTS', lock, queue) == 0 then
    local last = tonumber(redis.call('SET', fence, since, 'PX', '${FENCE_MS}', 'GET')) or 0
    local token = since
    tokens[i] = micros
    if last >= micros then
      tokens[i], token = last + 1, string.format('%.0f', last + 1)
      redis.call('SET', fence, token, 'PXAT', string.format('%.0f', last / 1000 + ${FENCE_MS}))
    end
    redis.call('SET', lock, 'holdfast ' .. token .. ' ' .. since .. ' ' .. ARGV[2 * i - 1], 'PX', ARGV[2 * i])
  end
end
return tokens
`,
  reply.list(reply.integer),
)

export const WAS_GONE = 0
export const HAS_WAITERS = 2

/** Frees each lock that `takeScript` took. Gives 1, `WAS_GONE` or `HAS_WAITERS` for it. */
export const dropScript = defineScript(
  `
local outcomes = {}
for i = 1, #ARGV do
  local lock, queue, claim = KEYS[2 * i - 1], KEYS[2 * i], ARGV[i]
  -- Unlike GET, MGET takes a key of any type.
  local value = redis.call('MGET', lock)[1]
  outcomes[i] = ${WAS_GONE}
  if value and string.sub(value, -#claim) == claim then
    redis.call('DEL', lock)
    outcomes[i] = 1 + redis.call('EXISTS', queue)
  end
end
return outcomes
`,
  reply.list(reply.integer),
)
