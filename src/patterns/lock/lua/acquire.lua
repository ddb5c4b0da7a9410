-- Asks for a batch of locks. A repeat gets the same answer, and starts its lease afresh.
-- KEYS: the lock and queue of each request; then the fence of each; last, where Redis evicts, the index of pins.
-- ARGV: the prefix of the inboxes, and whether there is an index; then each request and its terms. Those are its ttl,
--   the time before which nothing may be granted, its ticket, whether it must not queue, and the number of RedLock's
--   attempt. The last four are left out if all are 0.
-- Replies (see `eachOf` in replies.ts): for each request its token if the lock was free, or else
--   { 'granted', token, was_known }, { 'busy', ticket, was_known, check_in_ms, holder, follows_own },
--   { 'recovering', wait_ms } or { 'upgrade' }. Last, where there is an index, { 'due', locks }, which
--   are due for a sweep.

local extend = require('./extend.lua')
local next_token = require('./next-token.lua')
local read_clock = require('./now.lua')

local now, micros = read_clock()
local since = string.format('%d', micros)
local count = math.floor(#ARGV / 2) - 1
local index = ARGV[2] == '1' and KEYS[3 * count + 1]

local function parse_terms(terms)
  local ttl = tonumber(terms)
  if ttl then return ttl, 0, 0, true, 0 end
  local word = string.gmatch(terms, '%d+')
  return tonumber(word()), tonumber(word()), tonumber(word()), word() == '0', tonumber(word())
end

local replies = {}
if index then
  -- Each is put off for a minute, so that one caller sweeps it.
  local due = redis.call('ZRANGEBYSCORE', index, '-inf', string.format('%d', now), 'LIMIT', '0', '32')
  for _, lock in ipairs(due) do redis.call('ZADD', index, string.format('%d', now + 60000), lock) end
  replies[count + 1] = { 'due', due }
end

local are_all_free = redis.call('EXISTS', unpack(KEYS, 1, 2 * count)) == 0
local met, granted = {}, 0
for i = 1, count do
  local lock, request = KEYS[2 * i - 1], ARGV[2 * i + 1]
  local ttl, not_before, _, _, attempt = parse_terms(ARGV[2 * i + 2])
  -- A request that ends in a space has no owner.
  local may_be_granted = not met[lock] and now >= not_before and string.byte(request, -1) == 32
  met[lock] = true
  if may_be_granted and (are_all_free or redis.call('EXISTS', lock, KEYS[2 * i]) == 0) then
    local token, token_text = next_token(KEYS[2 * count + i], index, micros, since, attempt > 0)
    local kind, expiry = string.match(request, '^%S+ (%a+)'), string.format('%d', now + ttl)
    local ending = attempt == 0 and ' 0' or string.format(' %d', attempt)
    redis.call('HSET', lock, request, kind .. ' ' .. expiry .. ' ' .. token_text .. ' ' .. since .. ending)
    extend(lock, index, expiry)
    replies[i], granted = token, granted + 1
  end
end
if granted == count then return #replies == 1 and replies[1] or replies end

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')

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
  local follows_own = false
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
      place, follows_own = queue.join(request, ticket, micros)
    end
  end
  queue.keep_alive(request)
  queue.advance(request)

  hold = hold or holds.get(request)
  if hold then
    if hold.token == 0 then
      hold.token, hold.since = holds.owner_token(request) or 0, micros
      if hold.token == 0 then hold.token = next_token(fence, index, micros, since, attempt > 0) end
    end
    hold.expiry, hold.attempt = now + ttl, math.max(hold.attempt, attempt)
    holds.save(hold, index)
    return { 'granted', hold.token, was_known }
  end
  if may_queue then return { 'busy', place, was_known, holds.check_in_ms(), '', follows_own and 1 or 0 } end
  queue.leave(request)
  queue.advance()
  return { 'busy', 0, was_known, 0, holds.describe(), 0 }
end

for i = 1, count do
  replies[i] = replies[i]
    or contend(KEYS[2 * i - 1], KEYS[2 * count + i], KEYS[2 * i], ARGV[2 * i + 1], parse_terms(ARGV[2 * i + 2]))
end
return replies
