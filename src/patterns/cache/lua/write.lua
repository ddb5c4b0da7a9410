-- Ends a key or a tag, and every load that began before now. With markMs above zero a write begins or goes on, and
-- nothing is stored until it ends. Otherwise the write has ended, and its mark, if any, goes.
-- KEYS: the value key, its state, and the stamp that the key's versions share.
-- ARGV: the write's id, markMs, the delay in ms, the inbox prefix, the channel of changes, and 1 for a tag.
-- Replies: { 1 if the write's mark stood until now, 1 if the new one cannot be evicted }.

local state = require('./state.lua')
local valueKey, stateKey, versionsKey = KEYS[1], KEYS[2], KEYS[3]
local mark, markMs, delay = 'mark:' .. ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local inboxPrefix, changesChannel = ARGV[4], ARGV[5]
local now = state.now()
local memoryMs = ARGV[6] == '1' and state.TAG_MEMORY_MS or 0

-- A full Redis runs a script whose first write is a delete.
redis.call('UNLINK', valueKey, versionsKey)
redis.pcall('PUBLISH', changesChannel, valueKey)

local isMarked, settle = state.readWrites(stateKey, now, memoryMs)
if not isMarked then
  -- The first writer clears what readers left. They leave nothing while a mark stands.
  state.wakeWaiters(stateKey, inboxPrefix)
  redis.call('UNLINK', stateKey)
end
if markMs == 0 then settle = math.max(settle, now + delay) end
redis.call('HSET', stateKey, 'settle', string.format('%d', settle), 'written', string.format('%d', now))

if markMs == 0 then
  redis.call('HDEL', stateKey, mark)
  if not isMarked or not state.readWrites(stateKey, now, memoryMs) then
    redis.call('PEXPIREAT', stateKey, string.format('%d', settle + memoryMs))
  elseif redis.call('PTTL', stateKey) >= 0 then
    state.keepFor(stateKey, settle + memoryMs - now)
  end
  return { 0, 0 }
end

local isNew = redis.call('HSET', stateKey, mark, string.format('%d %d', now + markMs, delay))
local _, evicts = state.readMemory()
if evicts == 'none' or evicts == 'allkeys' then
  state.keepFor(stateKey, math.max(markMs + delay, settle - now) + memoryMs)
else
  -- The volatile policies spare a key with no expiry. If its writer dies, the next miss or write sweeps it.
  redis.call('PERSIST', stateKey)
end
return { 1 - isNew, (evicts == 'none' or evicts == 'volatile') and 1 or 0 }
