-- Carries out one operation on the state of a key, and gives its readings. local-store.ts does the same in a process.

-- Called only by a script that needs it, since each closure costs Redis time.
return function(meters, states, now)
  local max, ceil = math.max, math.ceil
  -- A waiter that comes this little late is charged as of its slot, so that late timers do not add up.
  local SLACK = 5000
  -- A waiter asks again at its slot or within the interval. Its claim lapses if it is later than the grace.
  local ASK_INTERVAL, GRACE = 2000000, 500000

  local function change(state)
    state.serial, state.is_changed = state.serial + 1, true
  end

  local function drop_claim(state, id)
    if state.claim and state.claim.id == id then state.claim, state.is_changed = nil, true end
  end

  -- The cost that is set aside for a caller who has waited longer.
  local function set_aside(claim, op)
    if not claim or claim.id == op.id or (op.action == 'wait' and now - op.waited < claim.since) then return 0 end
    return claim.cost
  end

  local function give_back(state, found, op)
    if op.action ~= 'cancel' then
      change(state)
      -- The refusal that began the block counted the charge that is now revoked.
      if op.action == 'revoke' then state.blocked_until = 0 end
    else
      drop_claim(state, op.id)
      -- Only the last charge can be undone: a later one may have counted on its return.
      if state.serial ~= op.ticket then return end
      state.serial, state.is_changed = state.serial - 1, true
    end
    for _, meter in ipairs(found) do meters.discharge(meter, op.cost, op.age and now - op.age or math.huge) end
  end

  local function charge(state, found, op, time)
    change(state)
    for index, meter in ipairs(found) do
      meters.advance(meter, time)
      meter.limit = op.rules[index].limit
      meters.charge(meter, op.cost, op.rules[index].boundaries)
    end
  end

  -- Gives the ticket: the serial number of the charge, -1 for a refusal that holds the claim, and otherwise 0.
  local function update_claim(state, op, slot, aside)
    drop_claim(state, op.id)
    if slot <= now then return state.serial end
    if aside > 0 or slot - now > op.max_wait then return 0 end
    local lapses_at = math.min(slot, now + ASK_INTERVAL) + GRACE
    state.claim, state.is_changed = { cost = op.cost, id = op.id, since = now - op.waited, lapses_at = lapses_at }, true
    return -1
  end

  return function(state, op)
    local action, rules = op.action, op.rules
    local found = states.meters_for(state, rules)
    local earliest = action == 'wait' and now - SLACK or now
    for _, meter in ipairs(found) do meters.advance(meter, earliest) end
    if action == 'refund' or action == 'revoke' or action == 'cancel' then
      give_back(state, found, op)
      return { ceil(max(0, state.blocked_until - now) / 1000) }
    end

    local aside, slot, block, ready_at = set_aside(state.claim, op), state.blocked_until, 0, {}
    for index, meter in ipairs(found) do
      local excess = meter.used + meters.room_for(meter, op.cost) - rules[index].capacity
      ready_at[index] = meters.freed_at(meter, excess + aside)
      slot = max(slot, ready_at[index])
      if excess > 0 then block = max(block, rules[index].block) end
    end

    if slot <= now and action ~= 'peek' then
      charge(state, found, op, slot > earliest and slot or now)
    elseif action == 'take' and block > 0 and state.blocked_until <= now then
      state.blocked_until, state.is_changed = now + block, true
    end

    local readings, open_at = {}, max(now, state.blocked_until)
    for index, meter in ipairs(found) do
      local left = rules[index].capacity - meter.used - aside
      local refills_at = (open_at == now or left <= 0) and meter.used + aside > 0
        and meters.freed_at(meter, max(0, -left) + 1) or 0
      readings[#readings + 1] = open_at > now and 0 or max(0, left)
      readings[#readings + 1] = ceil((max(open_at, ready_at[index]) - now) / 1000)
      readings[#readings + 1] = ceil((max(open_at, refills_at) - now) / 1000)
      readings[#readings + 1] = ceil((max(open_at, meters.freed_at(meter, meter.used)) - now) / 1000)
    end
    if action == 'wait' then readings[#readings + 1] = update_claim(state, op, slot, aside) end
    return readings
  end
end
