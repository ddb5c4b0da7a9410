-- The holds of one lock. Its key is a hash, and anything else there is another library's lock.
--
--   <request>      <kind> <expiry> <token> <since> <attempt>   a hold; with token 0, an offer to a waiter
--   owner <name>   <number of holds> <token>                   for each explicit owner
--   owned          the number of holds that have an owner
--
-- A request is `<id> <mode> <pid> <host> <owner>`. Its mode is `exclusive`, `read` or `permit<count>`, and its owner
-- is quoted or empty. All holds of a lock have one kind. Expired ones are removed when they are met.

local extend = require('./extend.lua')

return function(lock, now)
  -- Other libraries send no message when they release.
  local FOREIGN_CHECK_MS = 100

  -- `kind` is nil while the lock is free, and `foreign` while it is another library's.
  local holds = {}
  local sample, next_expiry

  local function kind_of(request) return string.match(request, '^%S+ (%a+)') end
  local function owner_of(request) return string.match(request, '^%S+ %S+ %S+ %S+ (.+)$') end

  local function parse(request, record)
    local kind, expiry, token, since, attempt = string.match(record or '', '^(%a+) (%d+) (%d+) (%d+) (%d+)$')
    return kind and {
      request = request, owner = owner_of(request), kind = kind,
      expiry = tonumber(expiry), token = tonumber(token), since = tonumber(since), attempt = tonumber(attempt),
    }
  end

  local function read_owner(owner)
    local count, token = string.match(redis.call('HGET', lock, 'owner ' .. owner) or '0 0', '^(%d+) (%d+)$')
    return tonumber(count), tonumber(token)
  end

  local function update_owner(owner, more_holds, token)
    local count, last_token = read_owner(owner)
    if count + more_holds == 0 then
      redis.call('HDEL', lock, 'owner ' .. owner)
    else
      local record = string.format('%d %d', count + more_holds, math.max(token, last_token))
      redis.call('HSET', lock, 'owner ' .. owner, record)
    end
    if redis.call('HINCRBY', lock, 'owned', string.format('%d', more_holds)) == 0 then
      redis.call('HDEL', lock, 'owned')
    end
  end

  local function delete(request)
    if redis.call('HDEL', lock, request) == 0 then return false end
    local owner = owner_of(request)
    if owner then update_owner(owner, -1, 0) end
    return true
  end

  -- Gives all live holds, or stops soon after the first. Either way it learns the lock's kind.
  local function scan(wants_all)
    local live, cursor = {}, '0'
    holds.kind, sample, next_expiry = nil, nil, math.huge
    repeat
      local page = redis.pcall('HSCAN', lock, cursor, 'COUNT', wants_all and '100' or '1')
      if page.err then
        if not string.find(page.err, 'WRONGTYPE') then error(page) end
        holds.kind = 'foreign'
        return {}
      end
      cursor = page[1]
      for i = 1, #page[2], 2 do
        local field = page[2][i]
        local hold = parse(field, page[2][i + 1])
        if hold and hold.expiry <= now then
          delete(field)
        elseif hold then
          live[#live + 1] = hold
          holds.kind, sample, next_expiry = hold.kind, hold, math.min(next_expiry, hold.expiry)
        elseif field ~= 'owned' and not string.find(field, '^owner ') then
          holds.kind = 'foreign'
          return {}
        end
      end
    until cursor == '0' or (sample and not wants_all)
    return live
  end

  local function is_ours() return holds.kind and holds.kind ~= 'foreign' end

  function holds.all() return scan(true) end

  function holds.remove(request)
    if not is_ours() or not delete(request) then return false end
    scan(false)
    return true
  end

  function holds.get(request)
    local hold = is_ours() and parse(request, redis.call('HGET', lock, request))
    if hold and hold.expiry <= now then return holds.remove(request) and nil end
    return hold
  end

  -- Nothing unless the request's owner holds the lock; 0 if all that it has is an offer.
  function holds.owner_token(request)
    local owner = is_ours() and owner_of(request)
    if not owner then return nil end
    local count, token = read_owner(owner)
    return count > 0 and token or nil
  end

  function holds.admits(request)
    local kind = holds.kind
    if not kind then return true end
    if holds.owner_token(request) then return kind == 'exclusive' or kind == kind_of(request) end
    if kind ~= kind_of(request) or kind == 'exclusive' then return false end
    if kind == 'read' then return true end
    -- All holds of one owner use one permit, for which the owner's field stands.
    local owned = tonumber(redis.call('HGET', lock, 'owned'))
    local used = redis.call('HLEN', lock) - (owned and owned + 1 or 0)
    return used < tonumber(string.match(request, '^%S+ permit(%d+)'))
  end

  local function write(hold, more_holds, index)
    local pttl = redis.call('PTTL', lock)
    local record = string.format('%s %d %d %d %d', hold.kind, hold.expiry, hold.token, hold.since, hold.attempt)
    redis.call('HSET', lock, hold.request, record)
    -- A key's life is never shortened, and a pinned one (-1) stays pinned.
    if index or (pttl ~= -1 and now + pttl < hold.expiry) then
      extend(lock, index, string.format('%d', hold.expiry))
    end
    if hold.owner then update_owner(hold.owner, more_holds, hold.token) end
    holds.kind, sample, next_expiry = hold.kind, hold, math.min(next_expiry, hold.expiry)
  end

  function holds.save(hold, index) write(hold, 0, index) end

  -- Adds an offer, which `save` turns into a hold.
  function holds.add(request, expiry)
    local hold = {
      request = request, owner = owner_of(request), kind = holds.kind or kind_of(request),
      expiry = expiry, token = 0, since = 0, attempt = 0,
    }
    write(hold, 1)
    return hold
  end

  -- When the lock may come free with no message to say so.
  function holds.check_in_ms()
    return sample and next_expiry - now or FOREIGN_CHECK_MS
  end

  -- `<token> <since> <request>` of the given hold or of any, or else a word for what is in the way.
  function holds.describe(hold)
    hold = hold or sample
    if not hold then return 'foreign' end
    return hold.token == 0 and 'waiter' or string.format('%d %d ', hold.token, hold.since) .. hold.request
  end

  scan(false)
  return holds
end
