-- A meter is one rule's usage of one key as of the time `at`, in microseconds. It is a bucket, or a window with a `log`
-- of (time, cost) entries, oldest first, whose costs add up to `used`. An entry counts for `per` after its time.
-- A fixed window is a log of one entry, dated `per` before the window's end.

local refill = require('./bucket.lua')

-- Called only by a script that needs meters, since each closure costs Redis time.
return function()
  local pack, unpack_from, floor = struct.pack, struct.unpack, math.floor
  -- See `tagOf` in rule.ts.
  local WINDOW, LEAKY, FIRST_FIXED_TAG = 1, 2, 24
  local ENTRY, ENTRY_BYTES, EXACT_ENTRIES = '<dd', 16, 1000
  local meters = {}

  function meters.new(tag, per, limit, at, used, credit, log)
    return { tag = tag, per = per, limit = limit, at = at, used = used, credit = credit, log = log }
  end

  function meters.is_sound(meter)
    local is_in_range = meter.per >= 1 and meter.limit >= 1 and meter.used >= 0 and meter.credit >= 0
      and meter.at >= 0 and meter.per + meter.limit + meter.used + meter.credit + meter.at < 2 ^ 56
    return is_in_range and #meter.log % ENTRY_BYTES == 0
      and (#meter.log > 0) == (meter.tag % 3 == WINDOW and meter.used > 0)
  end

  function meters.advance(meter, time)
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
      meter.used, meter.credit = refill(meter.used, meter.credit, time - meter.at, meter.limit, meter.per)
    end
    meter.at = time
  end

  -- When the amount will have come back. What is beyond `used` counts as if it were charged now.
  function meters.freed_at(meter, amount)
    if amount <= 0 then return 0 end
    if meter.tag % 3 ~= WINDOW then
      return meter.at + math.ceil((amount * meter.per - meter.credit) / meter.limit)
    end
    if amount > meter.used then return meter.at + meter.per end
    local log = meter.log
    if amount == meter.used then return unpack_from(ENTRY, log, #log - ENTRY_BYTES + 1) + meter.per end
    for position = 1, #log, ENTRY_BYTES do
      local charged_at, cost = unpack_from(ENTRY, log, position)
      amount = amount - cost
      if amount <= 0 then return charged_at + meter.per end
    end
  end

  -- A leaky bucket lets any cost through once it is empty, and spaces the next call by that cost.
  function meters.room_for(meter, cost)
    return meter.tag % 3 == LEAKY and 1 or cost
  end

  local function opening_of(meter, boundaries)
    for _, boundary in ipairs(boundaries or {}) do
      if boundary * 1000 > meter.at then return boundary * 1000 - meter.per end
    end
    return meter.at
  end

  -- `boundaries` are the starts of a calendar's periods, in ms.
  function meters.charge(meter, cost, boundaries)
    meter.used = meter.used + cost
    if meter.tag % 3 ~= WINDOW then return end
    local log, time = meter.log, meter.at
    if #log == 0 then
      meter.log = pack(ENTRY, opening_of(meter, boundaries), cost)
      return
    end
    local last_time, last_cost = unpack_from(ENTRY, log, #log - ENTRY_BYTES + 1)
    if meter.tag >= FIRST_FIXED_TAG then time = last_time end
    -- A long log takes one entry for each thousandth of the period, under the later time. That bounds it.
    local step = math.ceil(meter.per / EXACT_ENTRIES)
    local is_long = #log >= EXACT_ENTRIES * ENTRY_BYTES
    if last_time >= time or (is_long and floor(last_time / step) == floor(time / step)) then
      log, time, cost = log:sub(1, -ENTRY_BYTES - 1), math.max(time, last_time), cost + last_cost
    end
    meter.log = log .. pack(ENTRY, time, cost)
  end

  -- Takes back the newest charges, but in a sliding window none that was made after `latest`.
  function meters.discharge(meter, amount, latest)
    if meter.tag % 3 ~= WINDOW then
      meter.used = math.max(0, meter.used - amount)
      if meter.used == 0 then meter.credit = 0 end
      return
    end
    local log, last = meter.log, #meter.log
    while last > 0 and meter.tag < FIRST_FIXED_TAG and unpack_from(ENTRY, log, last - ENTRY_BYTES + 1) > latest do
      last = last - ENTRY_BYTES
    end
    local kept = log:sub(last + 1)
    while last > 0 and amount > 0 do
      last = last - ENTRY_BYTES
      local charged_at, cost = unpack_from(ENTRY, log, last + 1)
      if cost > amount then kept = pack(ENTRY, charged_at, cost - amount) .. kept end
      meter.used, amount = meter.used - math.min(cost, amount), amount - cost
    end
    meter.log = log:sub(1, last) .. kept
  end

  return meters
end
