-- Asks for a batch of locks. A repeat gets the same answer, and starts its lease afresh.
-- KEYS: the lock, fence and queue of each request; last, where Redis evicts, the index of pinned locks.
-- ARGV: the prefix of the inboxes, and whether there is an index; then for each request its text, its ttl, the time
--   before which nothing may be granted, its ticket (0 for none), whether it may queue, and the number of RedLock's
--   attempt (0 for none).
-- Replies: the pinned locks that are due for a sweep; then for each request its token if the lock was free, or else
--   { 'granted', token, was_known }, { 'busy', ticket, was_known, check_in_ms, holder }, { 'recovering', wait_ms }
--   or { 'upgrade' }.

local extend = require('./extend.lua')
local next_token = require('./next-token.lua')
local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local now, micros = read_clock()
local count = math.floor((#ARGV - 2) / 6)
local index = ARGV[2] == '1' and KEYS[3 * count + 1]

local function contend(lock, fence, queue_key, request, ttl, not_before, ticket, may_queue, attempt)
  local holds = open_holds(lock, now)
  local queue = open_queue(queue_key, now, holds, ARGV[1])
  if now < not_before then
    holds.remove(request)
    return { 'recovering', not_before - now }
  end

  local hold = holds.get(request)
  local place = not hold and queue.ticket_of(request)
  local was_known = (hold or place) and 1 or 0
  if not hold then
    local is_first = queue.is_empty()
    -- Only a semaphore has to find all of its dead holders, and only for whoever may be next.
    if holds.kind == 'permit' and (place or is_first) then holds.all() end
    -- An owner goes ahead of the queue, since those in it wait for that owner.
    local is_reentry = holds.owner_token(request)
    if (is_reentry or is_first) and holds.admits(request) then
      hold = holds.add(request, now + ttl)
      queue.leave(request)
    elseif not place then
      if is_reentry then return { 'upgrade' } end
      place = queue.join(request, ticket, micros)
    end
  end
  queue.keep_alive(request)
  queue.advance(request)

  hold = hold or holds.get(request)
  if hold then
    if hold.token == 0 then
      hold.token, hold.since = holds.owner_token(request) or 0, micros
      if hold.token == 0 then hold.token = next_token(fence, index, micros, attempt > 0) end
    end
    hold.expiry, hold.attempt = now + ttl, math.max(hold.attempt, attempt)
    holds.save(hold, index)
    return { 'granted', hold.token, was_known }
  end
  if may_queue then return { 'busy', place, was_known, holds.check_in_ms(), '' } end
  queue.leave(request)
  queue.advance()
  return { 'busy', 0, was_known, 0, holds.describe() }
end

local replies = { {} }
for i = 1, count do
  local lock, fence, queue = KEYS[3 * i - 2], KEYS[3 * i - 1], KEYS[3 * i]
  local at = 6 * i - 3
  local request, ttl, not_before = ARGV[at], tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2])
  local attempt = tonumber(ARGV[at + 5])
  local kind_if_ownerless = string.match(request, '^%S+ (%a+)%d* %S+ %S+ $')

  if kind_if_ownerless and now >= not_before and redis.call('EXISTS', lock, queue) == 0 then
    local token = next_token(fence, index, micros, attempt > 0)
    local record = string.format('%s %d %d %d %d', kind_if_ownerless, now + ttl, token, micros, attempt)
    redis.call('HSET', lock, request, record)
    extend(lock, index, now + ttl)
    replies[i + 1] = token
  else
    local ticket, may_queue = tonumber(ARGV[at + 3]), ARGV[at + 4] == '1'
    replies[i + 1] = contend(lock, fence, queue, request, ttl, not_before, ticket, may_queue, attempt)
  end
end

if index then
  -- Each is put off for a minute, so that one caller sweeps it.
  replies[1] = redis.call('ZRANGEBYSCORE', index, '-inf', string.format('%d', now), 'LIMIT', '0', '32')
  for _, lock in ipairs(replies[1]) do redis.call('ZADD', index, string.format('%d', now + 60000), lock) end
end
return replies
