-- Extends a batch of holds, and stores their tokens. A holder that the server may have forgotten takes its lock back.
-- KEYS: the lock and queue of each request; then the fence of each; then the forced tokens of each; last, where Redis
--   evicts, the index of pins.
-- ARGV: whether there is an index; then for each request its text, its ttl, its token, the time until which it may
--   reclaim the lock, and the number of RedLock's attempt (0 for none).
-- Replies: for each, whether it holds the lock.

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local now, micros = read_clock()
local count = math.floor((#ARGV - 1) / 5)
local index = ARGV[1] == '1' and KEYS[4 * count + 1]

-- A snapshot brings back holds that have ended. Of two holds that exclude each other, the lower token has ended.
local function reclaim(holds, request, token, expiry)
  local kind, owner = string.match(request, '^%S+ (%a+)%d* %S+ %S+ (.*)$')
  if holds.kind == 'foreign' then return nil end
  if holds.kind ~= kind or kind == 'exclusive' then
    local own, ended = {}, {}
    for _, hold in ipairs(holds.all()) do
      local is_own = hold.owner == owner and (hold.token == token or hold.kind == kind)
      if not is_own and hold.token > token then return nil end
      table.insert(is_own and own or ended, hold)
    end
    for _, hold in ipairs(ended) do holds.remove(hold.request) end
    -- A writer's own readers may have come back first.
    for _, hold in ipairs(kind == 'exclusive' and own or {}) do
      hold.kind = kind
      holds.save(hold)
    end
  end
  local hold = holds.add(request, expiry)
  hold.since = micros
  return hold
end

local function renew(lock, fence, forced, queue_key, request, ttl, token, reclaim_until, attempt)
  -- A full Redis runs a script whose first write is a delete. No field has the empty name.
  redis.pcall('HDEL', lock, '')
  local holds = open_holds(lock, now)
  local last_token = tonumber(redis.call('GET', fence)) or 0
  local hold = holds.get(request)
  if not hold and now < reclaim_until and not redis.call('HGET', forced, string.format('%d', token)) then
    -- On one node of a RedLock, a higher token may be that of an attempt that failed.
    local has_had_successor = last_token > token and attempt == 0 and string.find(request, '^%S+ exclusive')
    hold = not has_had_successor and reclaim(holds, request, token, now + ttl)
    if hold then open_queue(queue_key, now, holds).leave(request) end
  end
  if not hold then return 0 end

  if token > last_token and token + 60000000 > micros then
    redis.call('SET', fence, string.format('%d', token), 'PXAT', string.format('%d', math.floor(token / 1000) + 60000))
  end
  if index then redis.call('ZADD', index, 'GT', string.format('%d', token), '') end
  hold.expiry, hold.token, hold.attempt = math.max(hold.expiry, now + ttl), token, math.max(hold.attempt, attempt)
  holds.save(hold, index)
  return 1
end

local replies = {}
for i = 1, count do
  local at = 5 * i - 3
  replies[i] = renew(KEYS[2 * i - 1], KEYS[2 * count + i], KEYS[3 * count + i], KEYS[2 * i], ARGV[at],
    tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2]), tonumber(ARGV[at + 3]), tonumber(ARGV[at + 4]))
end
return replies
