/**
 * Most orders are a take under one token bucket, on a key that knows no other rule and has no queue. This loop settles
 * those, as meter-lua.ts would, but builds no table and no closure, which makes a decision less than half the work for Redis.
 * It stops at the first order that is anything else, and leaves that one's index in `first`.
 */
export const PLAIN_TAKES_LUA = `
local first = #keys + 1
do
  local PLAIN, PLAIN_BYTES = '<BdddBdddddI4', 70
  local cost, per, limit, capacity
  for index = 1, #keys do
    local text = argv[index]
    if text and text ~= argv[index - 1] then
      order = cjson.decode(text)
      if order[1] ~= 'take' or order[5] ~= 0 or order[9] then first = index break end
      cost, per, limit, capacity = order[2], order[6] * 1000, order[7], order[8]
    end

    local key = keys[index]
    local value = written[key] or values[index]
    local serial, expires_at, used, credit = 0, 0, 0, 0
    if value then
      if #value ~= PLAIN_BYTES then first = index break end
      local version, queued_until, tag, its_per, its_limit, at
      version, serial, queued_until, expires_at, tag, its_per, its_limit, at, used, credit = unpack_from(PLAIN, value)
      local is_same_rule = version == VERSION and tag == 0 and its_per == per and its_limit == limit
      if not is_same_rule or queued_until > now or at > now then first = index break end
      credit = credit + (now - at) * limit
      local tokens = floor(credit / per)
      if tokens >= used then used, credit = 0, 0 else used, credit = used - tokens, credit - tokens * per end
    end

    local excess = used + cost - capacity
    if excess <= 0 then used = used + cost end
    local idle_in = (used * per - credit) / limit
    reply[replied + 1] = used < capacity and capacity - used or 0
    reply[replied + 2] = excess > 0 and ceil((excess * per - credit) / limit / 1000) or 0
    reply[replied + 3] = ceil(idle_in / 1000)
    replied = replied + 3

    if excess <= 0 then
      -- Setting an expiry costs more than all the rest, so each has room for later charges, up to a whole refill.
      local ttl = now + idle_in > expires_at and ceil(math.min(2 * idle_in + 1e6, capacity * per / limit) / 1000)
      value = pack(PLAIN, VERSION, serial + 1, 0, ttl and now + ttl * 1000 or expires_at, 0, per, limit, now, used, credit, 0)
      if ttl then call('SET', key, value, 'PX', format('%d', ttl)) else call('SETRANGE', key, '0', value) end
      if index < #keys then written[key] = value end
    end
  end
end
if first > #keys then return reply end
`
