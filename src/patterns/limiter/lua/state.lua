-- A key is one string. Its header has a version, a serial number that counts its changes, the time until which it is
-- blocked, and the time until which it is sure to last. A meter follows for each rule that was used on it.
-- The claim of a waiting caller is stored in the shape of a meter that has used nothing.

-- Called only by a script that needs it, since each closure costs Redis time.
return function(meters, now)
  local pack, unpack_from = struct.pack, struct.unpack
  local VERSION, HEADER, METER, CLAIM_TAG, MOST_METERS = 1, '<Bddd', '<BdddddI4c0', 255, 16
  local LONGEST_TTL = 2 ^ 53
  local states = {}

  -- The serial starts at the time, so that a key that has expired does not repeat its numbers.
  function states.new()
    return { serial = now, blocked_until = 0, is_changed = false }
  end

  -- Raises an error for a value that is not a limiter's.
  function states.decode(value)
    local state = states.new()
    local version, serial, blocked_until, _, position = unpack_from(HEADER, value)
    assert(version == VERSION and blocked_until < 2 ^ 56)
    state.serial, state.blocked_until = serial, blocked_until
    while position <= #value do
      local tag, per, limit, at, used, credit, log, following = unpack_from(METER, value, position)
      if tag == CLAIM_TAG then
        if credit > now then state.claim = { cost = per, id = limit, since = at, lapses_at = credit } end
      else
        state[#state + 1] = meters.new(tag, per, limit, at, used, credit, log)
        assert(meters.is_sound(state[#state]))
      end
      position = following
    end
    return state
  end

  function states.save(key, state)
    if #state > MOST_METERS then table.sort(state, function(a, b) return a.at > b.at end) end
    local value, idle_at, claim = '', state.blocked_until, state.claim
    for index = 1, math.min(#state, MOST_METERS) do
      local m = state[index]
      value = value .. pack(METER, m.tag, m.per, m.limit, m.at, m.used, m.credit, #m.log, m.log)
      idle_at = math.max(idle_at, meters.freed_at(m, m.used))
    end
    if claim then
      value = value .. pack(METER, CLAIM_TAG, claim.cost, claim.id, claim.since, 0, claim.lapses_at, 0, '')
      idle_at = math.max(idle_at, claim.lapses_at)
    end
    if idle_at <= now then return redis.call('DEL', key) end
    value = pack(HEADER, VERSION, state.serial, state.blocked_until, idle_at) .. value
    redis.call('SET', key, value, 'PX', string.format('%d', math.ceil(math.min(idle_at - now, LONGEST_TTL) / 1000)))
  end

  -- Gives a meter for each rule. One that is new to the key starts from the usage of the one nearest in period.
  function states.meters_for(state, rules)
    local found, known = {}, #state
    for index, rule in ipairs(rules) do
      local meter, source, least_ratio
      for other = 1, known do
        local stored = state[other]
        if stored.tag == rule.tag and stored.per == rule.per then meter = stored end
        local ratio = math.max(rule.per / stored.per, stored.per / rule.per)
        if not source or ratio < least_ratio then source, least_ratio = stored, ratio end
      end
      if not meter then
        local carries_over = source and meters.freed_at(source, source.used) > now
        meter = meters.new(rule.tag, rule.per, rule.limit, carries_over and source.at or now, 0, 0, '')
        if carries_over then meters.charge(meter, math.min(source.used, rule.capacity), rule.boundaries) end
        state[#state + 1] = meter
      end
      -- Until its next charge a bucket refills at the faster of its old and its new rate.
      meter.limit = math.max(meter.limit, rule.limit)
      found[index] = meter
    end
    return found
  end

  return states
end
