-- Carries out one operation for each key.
-- KEYS: limiter keys, which may repeat.
-- ARGV: the operations; the last stands for all that follow it. Each is a JSON array: the action, the cost, a waiter's
--   terms or the age of a revoked charge or 0, and for each rule its tag, period, limit, capacity, block, and calendar
--   boundaries or 0. Times are ms.
--   A take under one token bucket with no block has a short form: the cost, period, limit and capacity.
-- Replies, for each operation (see `eachOf` in replies.ts):
--   * for a take that the first loop settles, its bucket's debt, which is negative for a refusal;
--   * for any other take, peek or wait, a list that has for each rule: what remains, and the ms until the cost fits,
--     until more remains, and until all is back. A wait adds its ticket;
--   * for any other action, { the ms for which the key stays blocked };
--   * { -1 } if the key holds something else;
--   * { -2, time } if that lies outside a calendar's boundaries. Nothing was done.

local refill = require('./bucket.lua')

local call, keys, argv = redis.call, KEYS, ARGV
local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local replies, fields = {}, nil

-- Most operations are in the short form, on a key that knows no other rule and has no block or claim. This loop settles
-- those with no closure, in less than half the time. It stops at the first that is not so.
local first = 1
do
  -- A header and one meter. See state.lua.
  local PLAIN, PLAIN_BYTES = '<BdddBdddddI4', 70
  local cost, per, limit, capacity
  for index = 1, #keys do
    local key, text = keys[index], argv[index]
    if text and text ~= argv[index - 1] then
      fields = cjson.decode(text)
      if #fields ~= 4 then break end
      cost, per, limit, capacity = fields[1], fields[2] * 1000, fields[3], fields[4]
    end

    -- A key of another type gives an error, whose length is 0.
    local value = redis.pcall('GET', key)
    local serial, expires_at, used, credit = now, 0, 0, 0
    if value then
      if #value ~= PLAIN_BYTES then break end
      local version, blocked_until, tag, its_per, its_limit, at
      version, serial, blocked_until, expires_at, tag, its_per, its_limit, at, used, credit =
        struct.unpack(PLAIN, value)
      local is_plain = version == 1 and tag == 0 and its_per == per and its_limit == limit and blocked_until <= now
        and at >= 0 and at <= now and used >= 0 and used <= capacity and credit >= 0 and credit < per
      if not is_plain then break end
      used, credit = refill(used, credit, now - at, limit, per)
    end

    local fits = used + cost <= capacity
    if fits then used = used + cost end
    local debt = used * per - credit
    -- A client would round a larger number.
    if debt >= 2 ^ 52 then break end
    if fits then
      -- Setting an expiry costs more than all the rest, so each has room for later charges, up to a whole refill.
      local ttl = now + debt / limit > expires_at
        and math.ceil(math.min(2 * debt / limit + 1e6, capacity * per / limit) / 1000)
      if ttl then expires_at = now + ttl * 1000 end
      local charged = struct.pack(PLAIN, 1, serial + 1, 0, expires_at, 0, per, limit, now, used, credit, 0)
      if ttl then
        call('SET', key, charged, 'PX', string.format('%d', ttl))
      else
        call('SETRANGE', key, '0', charged)
      end
    end

    local reply = fits and debt or -debt
    if #keys == 1 then return reply end
    replies[index], first = reply, index + 1
  end
end
if first > #keys then return replies end

local meters = require('./meter.lua')()
local states = require('./state.lua')(meters, now)
local decide = require('./decide.lua')(meters, states, now)
local NOT_BLOCKED, FOREIGN, OFF_CALENDAR = { 0 }, { -1 }, { -2, math.floor(now / 1000) }

local function parse(f)
  if #f == 4 then f = { 'take', f[1], 0, 0, f[2], f[3], f[4], 0, 0 } end
  local op = { action = f[1], cost = f[2], rules = {} }
  if type(f[3]) == 'table' then
    op.id, op.waited, op.max_wait, op.ticket = f[3][1], f[3][2] * 1000, f[3][3] * 1000, f[3][4]
  elseif f[3] > 0 then
    op.age = f[3] * 1000
  end
  for at = 4, #f, 6 do
    local boundaries = f[at + 5] ~= 0 and f[at + 5] or nil
    if boundaries and (now < boundaries[1] * 1000 or now >= boundaries[#boundaries] * 1000) then
      op.is_off_calendar = true
    end
    op.rules[#op.rules + 1] = { tag = f[at], per = f[at + 1] * 1000, limit = f[at + 2], capacity = f[at + 3],
      block = f[at + 4] * 1000, boundaries = boundaries }
  end
  return op
end

-- By key. False for one that holds something else.
local opened = {}

local function open(key, value)
  -- MGET shows a key of another type as missing.
  if not value then return call('EXISTS', key) == 0 and states.new() end
  local is_sound, state = pcall(states.decode, value)
  return is_sound and state
end

local function apply(op, key, value)
  if op.is_off_calendar then return OFF_CALENDAR end
  if op.action == 'reset' then
    opened[key] = states.new()
    opened[key].is_changed = true
    return NOT_BLOCKED
  end
  if opened[key] == nil then opened[key] = open(key, value) end
  if not opened[key] then return FOREIGN end
  -- A log that does not add up shows only when it is walked.
  local is_sound, readings = pcall(decide, opened[key], op)
  if is_sound then return readings end
  opened[key] = false
  return FOREIGN
end

local op, values = parse(fields), call('MGET', unpack(keys, first))
for index = first, #keys do
  if index > first and argv[index] and argv[index] ~= argv[index - 1] then op = parse(cjson.decode(argv[index])) end
  replies[index] = apply(op, keys[index], values[index - first + 1])
end
-- Each key is saved once, since a cluster may stop a script that touches a key after deleting it.
for index = first, #keys do
  local state = opened[keys[index]]
  if state and state.is_changed then
    states.save(keys[index], state)
    state.is_changed = false
  end
end
return replies
