import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import { FENCE_MS } from './solo-scripts.js'

/** An instance's waiters count as alive for this long after any of them last asked. */
export const ALIVE_MS = 2000
/** Other libraries send no message when they release. */
const FOREIGN_CHECK_MS = 100

/** Far less than it takes a server to come back with older data. */
const QUICK_SUCCESSION_MS = 50

/** The keys after the lock's own, each `beside` it. */
export const BOOKKEEPING = ['fence', 'queue', 'alive', 'holds', 'grants']

/**
 * The queue and the holds of one lock, in every mode.
 *
 * | Key | Type | Content |
 * |---|---|---|
 * | lock | string | `holdfast <kind>`; from `takeScript`, `holdfast <token> <since> <claim>`; or anything foreign |
 * | fence | string | the last token |
 * | queue | sorted set | waiting claims, by ticket |
 * | alive | sorted set | instances with waiters, by when they count as dead |
 * | holds | sorted set | holding claims, by expiry |
 * | grants | hash | `<token> <since> <attempt>` by claim, and what each explicit owner holds |
 *
 * A waiter whose turn comes is moved to the holds and woken. That is only an offer: it lapses when the waiter's
 * instance would count as dead, unless the waiter asks again and so starts its lease. All offers to dead waiters
 * thus end within `ALIVE_MS` of their deaths, however many there are.
 */
export const queueScript = defineScript(
  `
local lock, fence, queue, alive, holds, grants = unpack(KEYS)
local operation, me, inboxPrefix = ARGV[1], ARGV[2], ARGV[3]
local call = redis.call

local time = call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)

local value = call('MGET', lock)[1]
local isTaken = value or call('EXISTS', lock) == 1
-- The holds count only while the lock's key stands for them.
local kind = value and string.match(value, '^holdfast (%a+)$')
local solo = value and string.match(value, '^holdfast (%d+ %d+ .*)$')
local isSoloMine = solo and string.match(solo, '^%d+ %d+ (.*)$') == me
local holdCount = kind and call('ZCARD', holds) or 0
local holdsChanged, queueShrank = false, false

-- tostring keeps only 14 digits.
local function digits(number) return string.format('%.0f', number) end
local function instanceOf(claim) return string.match(claim, '^[^.]*') end
local function modeOf(claim) return string.match(claim, '^%S+ (%S+)') end
local function kindOf(claim) return tonumber(modeOf(claim)) and 'permit' or modeOf(claim) end
local function ownerOf(claim) return string.match(claim, '^%S+ %S+ %S+ %S+ (.+)$') end
local function scoreAt(key, rank) return tonumber(call('ZRANGE', key, rank, rank, 'WITHSCORES')[2]) end

-- Holds

local function isHeld(claim) return kind and call('ZSCORE', holds, claim) end

local function ownerHolds(claim)
  local owner = kind and ownerOf(claim)
  return owner and call('HEXISTS', grants, 'holds ' .. owner) == 1
end

local function admits(claim)
  if not isTaken then return true end
  if ownerHolds(claim) then return kind == 'exclusive' or kind == kindOf(claim) end
  if kind ~= kindOf(claim) or kind == 'exclusive' then return false end
  -- All holds of one owner use one permit.
  return kind == 'read' or holdCount - (call('HGET', grants, 'reentries') or 0) < tonumber(modeOf(claim))
end

local function setExpiry(claim, expiry)
  call('ZADD', holds, digits(expiry), claim)
  holdsChanged = true
end

local function addHold(claim, expiry)
  if not kind then
    kind, isTaken = kindOf(claim), true
    -- Expiring from the start, in case a forbidden command stops the script halfway.
    call('SET', lock, 'holdfast ' .. kind, 'PXAT', digits(expiry))
    call('DEL', holds, grants)
  end
  setExpiry(claim, expiry)
  holdCount = holdCount + 1
  local owner = ownerOf(claim)
  if owner and call('HINCRBY', grants, 'holds ' .. owner, '1') > 1 then call('HINCRBY', grants, 'reentries', '1') end
end

local function free()
  call('DEL', lock, holds, grants)
  kind, solo, isTaken, holdCount = nil, nil, false, 0
end

local function removeHold(claim)
  if not kind or call('ZREM', holds, claim) == 0 then return false end
  holdCount, holdsChanged = holdCount - 1, true
  if holdCount == 0 then
    free()
    return true
  end
  call('HDEL', grants, claim)
  local owner = ownerOf(claim)
  if owner and call('HINCRBY', grants, 'holds ' .. owner, '-1') > 0 then
    call('HINCRBY', grants, 'reentries', '-1')
  elseif owner then
    call('HDEL', grants, 'holds ' .. owner, 'token ' .. owner)
  end
  return true
end

local function removeExpiredHolds()
  if not kind then return end
  for _, claim in ipairs(call('ZRANGEBYSCORE', holds, '-inf', digits(now))) do removeHold(claim) end
end

-- Tokens

local function lastToken() return tonumber(call('GET', fence)) or 0 end

local function setFence(token)
  call('SET', fence, digits(token), 'PXAT', digits(token / 1000 + ${FENCE_MS}))
  return token
end

-- In quick succession RedLock's nodes only count on. They then agree, which spares the round that stores the highest.
local function nextToken(isVote)
  local last = lastToken()
  local countsOn = last >= micros - (isVote and ${QUICK_SUCCESSION_MS * 1000} or 0)
  return setFence(countsOn and last + 1 or micros)
end

local function grantOf(claim)
  local token, since, attempt = string.match(call('HGET', grants, claim) or '', '^(%d+) (%d+) (%d+)$')
  return tonumber(token), since, tonumber(attempt)
end

-- A repeat keeps its token, and a re-entry gets its owner's, unless a token is given.
local function recordGrant(attempt, givenToken)
  local token, since, lastAttempt = grantOf(me)
  local owner = ownerOf(me)
  token = givenToken or token or (owner and tonumber(call('HGET', grants, 'token ' .. owner)))
    or nextToken(attempt > 0)
  local record = digits(token) .. ' ' .. (since or digits(micros)) .. ' ' .. math.max(attempt, lastAttempt or 0)
  call('HSET', grants, me, record)
  if owner then call('HSET', grants, 'token ' .. owner, digits(token)) end
  return token
end

local function holderRecord(claim)
  local token, since = grantOf(claim)
  return token and digits(token) .. ' ' .. since .. ' ' .. claim
end

-- The queue

local function aliveUntil(claim) return tonumber(call('ZSCORE', alive, instanceOf(claim))) or 0 end

local function stayAlive()
  if call('ZADD', alive, digits(now + ${ALIVE_MS}), instanceOf(me)) == 1 then
    call('ZREMRANGEBYSCORE', alive, '-inf', digits(now))
  end
  call('PEXPIRE', alive, '${ALIVE_MS}')
  call('PEXPIRE', queue, '${ALIVE_MS}')
end

local function enqueue(ticket)
  local last = call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')
  if ticket == 0 then ticket = math.max(micros, (last[2] or 0) + 1) end
  call('ZADD', queue, digits(ticket), me)
  return ticket, not last[1] or instanceOf(last[1]) == instanceOf(me)
end

local function dequeue(claim)
  if call('ZREM', queue, claim) == 1 then queueShrank = true end
end

-- Makes offers from the head of the queue for as long as the lock admits them, and drops the dead on the way.
local function advance(stopAt)
  while not isTaken or kind == 'read' or kind == 'permit' do
    local head = call('ZRANGE', queue, '0', '0')[1]
    if not head or head == stopAt then return end
    local expiry = aliveUntil(head)
    if expiry > now then
      if not admits(head) then return end
      addHold(head, expiry)
      local message = string.match(head, '^%S+') .. ' turn'
      -- A user who may not publish still has locks: the waiters' checks find the offer.
      if head ~= me then redis.pcall('PUBLISH', inboxPrefix .. instanceOf(head), message) end
    end
    dequeue(head)
  end
end

-- Operations

local operations = {}

function operations.ask(ttl, attempt, ticket, mayQueue)
  if isSoloMine then
    call('PEXPIRE', lock, digits(ttl))
    return { 'granted', 0, tonumber(string.match(solo, '^%d+')) }
  end
  removeExpiredHolds()
  local hasQueue = call('EXISTS', queue) == 1
  local isMine = isHeld(me)
  local place = not isMine and hasQueue and tonumber(call('ZSCORE', queue, me))
  local wasUnknown = (isMine or place) and 0 or 1
  local followsOwn = false

  if not isMine then
    -- An owner goes ahead of the queue, since those in it wait for that owner.
    local isReentry = ownerHolds(me)
    isMine = (isReentry or not hasQueue) and admits(me)
    if isMine then
      addHold(me, now + ttl)
      if place then dequeue(me) end
    elseif place then
      ticket = place
    elseif isReentry then
      return { 'upgrade' }
    else
      hasQueue, ticket, followsOwn = true, enqueue(ticket)
    end
  end
  if hasQueue then
    stayAlive()
    advance()
  end

  if isMine or isHeld(me) then
    setExpiry(me, now + ttl)
    return { 'granted', wasUnknown, recordGrant(attempt) }
  end
  if mayQueue == 0 then
    dequeue(me)
    advance()
    local holder = kind and (holderRecord(call('ZRANGE', holds, '-1', '-1')[1] or '') or 'waiter')
    return { 'busy', wasUnknown, 0, 0, holder or solo or 'foreign' }
  end
  local checkIn = kind and (scoreAt(holds, '0') or now + ${ALIVE_MS}) - now or solo and call('PTTL', lock) + 1
  return { 'busy', wasUnknown, ticket, checkIn or ${FOREIGN_CHECK_MS}, '', followsOwn and 1 or 0 }
end

-- RedLock passes the attempt that won, so that no earlier one gives this hold back, and the token that it settled on.
function operations.renew(ttl, attempt, token)
  if isSoloMine then return call('PEXPIRE', lock, digits(ttl)) end
  if token and token > lastToken() then setFence(token) end
  removeExpiredHolds()
  -- Removed and added again, because a full Redis runs a script only if its first write is a delete.
  if not kind or call('ZREM', holds, me) == 0 then return 0 end
  setExpiry(me, now + ttl)
  if attempt > 0 then recordGrant(attempt, token) end
  return 1
end

-- Gives a RedLock's holder a node that it lacks, ahead of the queue, since those in it wait for that holder.
function operations.spread(ttl, attempt)
  removeExpiredHolds()
  if isHeld(me) or not admits(me) then return 0 end
  addHold(me, now + ttl)
  dequeue(me)
  recordGrant(attempt)
  return 1
end

function operations.release()
  dequeue(me)
  if isSoloMine then free() end
  removeExpiredHolds()
  local wasHeld = isSoloMine or removeHold(me)
  -- A successor's own request is right behind this one, so it needs no offer.
  advance(ARGV[4])
  return wasHeld and 1 or 0
end

-- Undoes a RedLock attempt that got no majority. Arriving late, it must not undo a later attempt.
function operations.giveBack(attempt, ticket, mayQueue)
  local _, _, grantedIn = grantOf(me)
  if not grantedIn or grantedIn > attempt or not removeHold(me) then return 0 end
  if mayQueue == 1 then
    enqueue(ticket)
    stayAlive()
  end
  advance(me)
  return 1
end

function operations.inspect()
  local holders, waiting = { solo or nil }, 0
  for _, claim in ipairs(kind and call('ZRANGEBYSCORE', holds, digits(now + 1), '+inf') or {}) do
    holders[#holders + 1] = holderRecord(claim)
  end
  for _, claim in ipairs(call('ZRANGE', queue, '0', '-1')) do
    if aliveUntil(claim) > now then waiting = waiting + 1 end
  end
  return { (kind or solo) and 'held' or isTaken and 'foreign' or 'free', call('PTTL', lock), waiting, holders }
end

local reply = operations[operation](tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7]))

if kind and holdsChanged then
  local lastExpiry = digits(scoreAt(holds, '-1'))
  call('PEXPIREAT', lock, lastExpiry)
  call('PEXPIREAT', holds, lastExpiry)
  call('PEXPIREAT', grants, lastExpiry)
end
if queueShrank and call('EXISTS', queue) == 0 then call('DEL', alive) end
return reply
`,
  reply.ignored,
)
