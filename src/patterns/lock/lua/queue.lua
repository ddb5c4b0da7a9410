-- The waiters of one lock, in a sorted set. A request's score is its ticket. Each instance that has waiters is a member
-- too, and its score is minus the time at which they count as dead.
--
-- A waiter whose turn comes is moved to the holds and woken. That is only an offer: it lapses when the waiter would
-- count as dead, unless the waiter asks again and so starts its lease. All offers to dead waiters thus end within
-- ALIVE_MS of their deaths, however many there are.

return function(key, now, holds, inbox_prefix)
  local ALIVE_MS = 2000
  -- Bounds one call. Each waiter that takes its offer makes the next ones.
  local MOST_OFFERS = 64

  local queue = {}
  local deadlines = {}

  local function instance_of(request) return string.match(request, '^[^.]*') end
  local function head() return redis.call('ZRANGEBYSCORE', key, '0', '+inf', 'LIMIT', '0', '1')[1] end

  local function alive_until(request)
    local instance = instance_of(request)
    deadlines[instance] = deadlines[instance] or -(tonumber(redis.call('ZSCORE', key, instance)) or 0)
    return deadlines[instance]
  end

  function queue.is_empty() return redis.call('EXISTS', key) == 0 end
  function queue.ticket_of(request) return tonumber(redis.call('ZSCORE', key, request)) end

  -- A waiter that was dropped brings its old ticket, and so gets its place back. Gives the ticket, and whether the
  -- last waiter was of the same instance.
  function queue.join(request, ticket, micros)
    local last = redis.call('ZRANGE', key, '-1', '-1', 'WITHSCORES')
    if ticket == 0 then ticket = math.max(micros, (tonumber(last[2]) or 0) + 1) end
    redis.call('ZADD', key, string.format('%d', ticket), request)
    return ticket, not last[1] or instance_of(last[1]) == instance_of(request)
  end

  function queue.leave(request)
    if redis.call('ZREM', key, request) == 1 and not head() then redis.call('DEL', key) end
  end

  -- Counts for all waiters of the request's instance.
  function queue.keep_alive(request)
    if redis.call('PEXPIRE', key, string.format('%d', ALIVE_MS)) == 0 then return end
    if redis.call('ZADD', key, string.format('%d', -(now + ALIVE_MS)), instance_of(request)) == 1 then
      redis.call('ZREMRANGEBYSCORE', key, string.format('%d', -now), '(0')
    end
  end

  -- Makes offers from the head for as long as the lock admits them, and drops the dead on the way. `caller` needs no
  -- message, and the offers end before `stop_at`.
  function queue.advance(caller, stop_at)
    local offers = 0
    while offers < MOST_OFFERS and holds.kind ~= 'exclusive' and holds.kind ~= 'foreign' do
      local request = head()
      if not request or request == stop_at then return end
      if alive_until(request) > now then
        if not holds.admits(request) then return end
        holds.add(request, alive_until(request))
        offers = offers + 1
        if request ~= caller then
          -- A user who may not publish still has locks: the waiters' checks find the offer.
          redis.pcall('PUBLISH', inbox_prefix .. instance_of(request), string.match(request, '^%S+') .. ' turn')
        end
      end
      queue.leave(request)
    end
  end

  function queue.count_alive()
    local count = 0
    for _, request in ipairs(redis.call('ZRANGEBYSCORE', key, '0', '+inf')) do
      if alive_until(request) > now then count = count + 1 end
    end
    return count
  end

  return queue
end
