import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import { METER_LUA } from './meter-lua.js'
import type { Ticket } from './order.js'
import { PLAIN_TAKES_LUA } from './plain-takes-lua.js'

/**
 * Carries out one order for each key. ARGV holds the orders, and the last stands for all that follow it.
 * Replies with three readings for each rule of each order, and after those of a reservation, its ticket.
 *
 * A key is one string: a version byte, a serial number that counts its changes, the time of the last reserved slot,
 * the time until which the key is sure to last, and a meter for each rule that was used on it. A refusal writes nothing.
 */
export const applyOrders = defineScript(
  `
local call, ceil, floor, format = redis.call, math.ceil, math.floor, string.format
local keys, argv, pack, unpack_from = KEYS, ARGV, struct.pack, struct.unpack
local VERSION = 1

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local values, written = call('MGET', unpack(keys)), {}
local reply, replied, order = { 0, 0, 0 }, 0, nil
${PLAIN_TAKES_LUA}${METER_LUA}
local HEADER, METER, MOST_METERS = '<Bddd', '<BdddddI4c0', 16
-- An order is its action, cost, longest wait and ticket, then each rule's tag, period, limit and capacity.
local FIRST_RULE, RULE_FIELDS = 5, 4

local function new_meter(tag, per, limit, at, used, credit, log)
  return { tag = tag, per = per, limit = limit, at = at, used = used, credit = credit, log = log }
end

local function decode(value)
  local state = { serial = 0, queued_until = 0, is_changed = false, stored = 0 }
  if not value or value:byte() ~= VERSION then return state end
  local _, serial, queued_until, _, position = unpack_from(HEADER, value)
  local count = 0
  while position <= #value do
    local tag, per, limit, at, used, credit, log, following = unpack_from(METER, value, position)
    count, position = count + 1, following
    state[count] = new_meter(tag, per, limit, at, used, credit, log)
  end
  state.serial, state.queued_until, state.stored = serial, queued_until, count
  return state
end

local function save(key, state)
  if #state > MOST_METERS then table.sort(state, function(a, b) return a.at > b.at end) end
  local value, idle_at = '', state.queued_until
  for index = 1, math.min(#state, MOST_METERS) do
    local m = state[index]
    value = value .. pack(METER, m.tag, m.per, m.limit, m.at, m.used, m.credit, #m.log, m.log)
    local empty_at = freed_at(m, m.used)
    if empty_at > idle_at then idle_at = empty_at end
  end
  if idle_at <= now then return call('DEL', key) end
  value = pack(HEADER, VERSION, state.serial, state.queued_until, idle_at) .. value
  call('SET', key, value, 'PX', format('%d', ceil((idle_at - now) / 1000)))
end

-- A rule that is new to the key starts from the usage of the rule that is nearest in period.
local function meter_for(state, tag, per, limit, capacity)
  local source, least_ratio
  for index = 1, #state do
    local meter = state[index]
    if meter.tag == tag and meter.per == per then return meter end
    local ratio = per > meter.per and per / meter.per or meter.per / per
    if index <= state.stored and (not source or ratio < least_ratio) then source, least_ratio = meter, ratio end
  end
  local meter = new_meter(tag, per, limit, source and source.at or now, 0, 0, '')
  if source and source.used > 0 then charge(meter, math.min(source.used, capacity)) end
  state[#state + 1] = meter
  return meter
end

-- Only the last change of a key can be undone: later slots were handed out on the strength of the earlier ones.
local function cancel(state, meters, count, cost, ticket)
  if state.serial ~= ticket[1] or meters[1].at ~= ticket[2] then return end
  state.serial, state.queued_until, state.is_changed = state.serial - 1, ticket[3], true
  for index = 1, count do
    local meter = meters[index]
    local at, used, credit = unpack(ticket, 3 * index + 1, 3 * index + 3)
    discharge(meter, cost)
    if meter.tag % 3 == WINDOW and used > meter.used then
      -- The entries that had left the window by the slot come back, until the slot.
      meter.log = pack(ENTRY, meter.at - meter.per, used - meter.used) .. meter.log
    end
    meter.at, meter.used, meter.credit = at, used, credit
  end
end

local meters, ready_at = {}, {}

local function apply(state, order)
  local action, cost, count = order[1], order[2], 0
  local slot = state.queued_until > now and state.queued_until or now
  local queue_end = slot
  for field = FIRST_RULE, #order, RULE_FIELDS do
    local tag, limit, capacity = order[field], order[field + 2], order[field + 3]
    local meter = meter_for(state, tag, order[field + 1] * 1000, limit, capacity)
    -- Until its next charge a bucket refills at the faster of its old and its new rate.
    if limit > meter.limit then meter.limit = limit end
    if action ~= 'cancel' then advance(meter, now) end
    local wanted = cost
    if action == 'refund' then
      discharge(meter, cost)
      wanted = 0
    end
    -- A leaky bucket lets any cost through once it is empty, and spaces the next call by that cost.
    local ready = freed_at(meter, tag % 3 == LEAKY and meter.used or meter.used + wanted - capacity)
    count = count + 1
    meters[count], ready_at[count] = meter, ready > queue_end and ready or queue_end
    if ready > slot then slot = ready end
  end
  state.stored = #state

  local ticket = action == 'reserve' and { state.serial + 1, slot, state.queued_until }
  local is_charged = (action == 'take' or ticket) and slot - now <= order[3] * 1000
  if is_charged or action == 'refund' then state.serial, state.is_changed = state.serial + 1, true end
  if is_charged and slot > now then state.queued_until = slot end
  if action == 'cancel' then cancel(state, meters, count, cost, order[4]) end

  for index = 1, count do
    local meter, field = meters[index], FIRST_RULE + (index - 1) * RULE_FIELDS
    if is_charged then
      if ticket then
        ticket[3 * index + 1], ticket[3 * index + 2], ticket[3 * index + 3] = meter.at, meter.used, meter.credit
        -- Every rule is charged at the slot, since that is when the work happens.
        advance(meter, slot)
      end
      meter.limit = order[field + 2]
      charge(meter, cost)
    end
    local remaining, idle_at = order[field + 3] - meter.used, freed_at(meter, meter.used)
    if remaining < 0 or (queue_end > now and not is_charged) then remaining = 0 end
    if idle_at < queue_end then idle_at = queue_end end
    reply[replied + 1] = remaining
    reply[replied + 2] = ceil((ready_at[index] - now) / 1000)
    reply[replied + 3] = ceil((idle_at - now) / 1000)
    replied = replied + 3
  end
  if ticket then reply[replied + 1], replied = ticket, replied + 1 end
end

local states = {}
for index = first, #keys do
  if argv[index] and argv[index] ~= argv[index - 1] then order = cjson.decode(argv[index]) end
  local key = keys[index]
  if order[1] == 'reset' then
    states[key] = decode(false)
    states[key].is_changed = true
  else
    states[key] = states[key] or decode(written[key] or values[index])
    apply(states[key], order)
  end
end
for index = first, #keys do
  local state = states[keys[index]]
  if state.is_changed then save(keys[index], state) end
  state.is_changed = false
end
return reply
`,
  reply.list((item): number | Ticket =>
    Array.isArray(item) ? item.map(reply.integer) : reply.integer(item),
  ),
  { takesManyKeys: true, isUrgent: true },
)
