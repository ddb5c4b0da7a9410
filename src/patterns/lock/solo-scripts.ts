import { defineScript } from '../../client/script.js'

// Most locks are free when asked for and have no waiter when released. These two scripts serve that case with the
// fewest keys and calls, and leave every other to the queue script.

/** A token is kept until the server's clock is this far past it, which covers a clock that steps back by less. */
export const FENCE_MS = 60_000

/** Takes a lock that nobody holds or waits for. Gives the token, or 0. */
export const takeScript = defineScript<number>(`
local lock, fence, queue = KEYS[1], KEYS[2], KEYS[3]
if redis.call('EXISTS', lock, queue) > 0 then return 0 end

local time = redis.call('TIME')
local micros = string.format('%s%06d', time[1], time[2])
local token = micros
local last = tonumber(redis.call('SET', fence, token, 'PX', '${FENCE_MS}', 'GET'))
if last and last >= tonumber(micros) then
  token = string.format('%.0f', last + 1)
  redis.call('SET', fence, token, 'PXAT', string.format('%.0f', last / 1000 + ${FENCE_MS}))
end
redis.call('SET', lock, 'holdfast ' .. token .. ' ' .. micros .. ' ' .. ARGV[1], 'PX', ARGV[2])
return tonumber(token)
`)

export const WAS_GONE = 0
export const HAS_WAITERS = 2

/** Frees a lock that `takeScript` took. Gives 1, `WAS_GONE` or `HAS_WAITERS`. */
export const dropScript = defineScript<number>(`
local lock, queue, claim = KEYS[1], KEYS[2], ARGV[1]
-- Unlike GET, MGET takes a key of any type.
local value = redis.call('MGET', lock)[1]
if not value or string.sub(value, -#claim) ~= claim then return ${WAS_GONE} end
redis.call('DEL', lock)
return 1 + redis.call('EXISTS', queue)
`)
