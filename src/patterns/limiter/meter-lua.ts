/**
 * The arithmetic of the three algorithms. A meter is one rule's usage of one key as of the time `at`.
 * Times are microseconds, and every number is whole, so nothing is gained or lost by rounding.
 *
 * A bucket counts the tokens that are `used`, not those that are left, so that a larger limit is no fresh start.
 * Each microsecond earns it `limit` credits, and `per` credits buy a token back.
 * A window has a `log` of (time, cost) entries, oldest first, whose costs add up to `used`.
 */
export const METER_LUA = `
local WINDOW, LEAKY = 1, 2
local ENTRY, ENTRY_BYTES, EXACT_ENTRIES = '<dd', 16, 1000

local function advance(meter, time)
  if time <= meter.at then return end
  if meter.tag % 3 == WINDOW then
    local log, first = meter.log, 1
    while first < #log do
      local charged_at, cost = unpack_from(ENTRY, log, first)
      if charged_at + meter.per > time then break end
      meter.used, first = meter.used - cost, first + ENTRY_BYTES
    end
    if first > 1 then meter.log = log:sub(first) end
  else
    local credit = meter.credit + (time - meter.at) * meter.limit
    local tokens = floor(credit / meter.per)
    if tokens >= meter.used then
      meter.used, meter.credit = 0, 0
    else
      meter.used, meter.credit = meter.used - tokens, credit - tokens * meter.per
    end
  end
  meter.at = time
end

-- When the amount will have come back.
local function freed_at(meter, amount)
  if amount <= 0 then return 0 end
  if meter.tag % 3 ~= WINDOW then
    return meter.at + ceil((amount * meter.per - meter.credit) / meter.limit)
  end
  local log = meter.log
  if amount >= meter.used then return unpack_from(ENTRY, log, #log - ENTRY_BYTES + 1) + meter.per end
  for position = 1, #log, ENTRY_BYTES do
    local charged_at, cost = unpack_from(ENTRY, log, position)
    amount = amount - cost
    if amount <= 0 then return charged_at + meter.per end
  end
end

local function charge(meter, cost)
  meter.used = meter.used + cost
  if meter.tag % 3 ~= WINDOW then return end
  local log, time = meter.log, meter.at
  if #log > 0 then
    -- A long log takes one entry for each thousandth of the period, under the later time. That bounds it.
    local last_time, last_cost = unpack_from(ENTRY, log, #log - ENTRY_BYTES + 1)
    local step = ceil(meter.per / EXACT_ENTRIES)
    local is_long = #log >= EXACT_ENTRIES * ENTRY_BYTES
    if last_time >= time or (is_long and floor(last_time / step) == floor(time / step)) then
      log, time, cost = log:sub(1, -ENTRY_BYTES - 1), math.max(time, last_time), cost + last_cost
    end
  end
  meter.log = log .. pack(ENTRY, time, cost)
end

-- Takes back the newest charges.
local function discharge(meter, amount)
  if amount >= meter.used then
    meter.used, meter.credit, meter.log = 0, 0, ''
    return
  end
  meter.used = meter.used - amount
  local log = meter.log
  for position = #log - ENTRY_BYTES + 1, 1, -ENTRY_BYTES do
    local charged_at, cost = unpack_from(ENTRY, log, position)
    amount = amount - cost
    if amount < 0 then
      meter.log = log:sub(1, position - 1) .. pack(ENTRY, charged_at, -amount)
      return
    end
  end
end
`
