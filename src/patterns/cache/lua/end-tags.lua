-- Ends many tags at once, for writes that have committed. A tag has no waiters or versions, and its marks stay.
-- KEYS: for each, the value key and its state.
-- ARGV: the channel of changes. Then for each: the delay in ms.
-- Replies: nothing.

local state = require('./state.lua')
local now = state.now()

for i = 1, #ARGV - 1 do
  local valueKey, stateKey, delay = KEYS[2 * i - 1], KEYS[2 * i], tonumber(ARGV[i + 1])
  -- A full Redis runs a script whose first write is a delete.
  redis.call('UNLINK', valueKey)
  redis.pcall('PUBLISH', ARGV[1], valueKey)

  local pttl = redis.call('PTTL', stateKey)
  local earlier = pttl ~= -2 and tonumber(redis.call('HGET', stateKey, 'settle')) or 0
  local settle = math.max(earlier, now + delay)
  redis.call('HSET', stateKey, 'settle', string.format('%d', settle), 'written', string.format('%d', now))
  -- A state with no expiry holds a mark.
  local keepMs = settle + state.TAG_MEMORY_MS - now
  if pttl ~= -1 and pttl < keepMs then redis.call('PEXPIRE', stateKey, string.format('%d', keepMs)) end
end
