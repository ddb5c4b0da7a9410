-- Reads and writes one filter: a single string, so that no part of it can be evicted alone. A header is followed by
-- layers that each hold twice the items of the last (Almeida et al., "Scalable Bloom Filters").
-- Positions are worked out here, from the stored header, so no caller's options can misread a filter.

local call, floor, format = redis.call, math.floor, string.format

-- The stored format, which docs/bloom.md describes.
local MAGIC, HEADER, HEADER_BYTES = 'HFB1', '>c4BBddddc10', 48
local FINGERPRINT, FINGERPRINT_BYTES = '>I4I4', 8
local BITS_PER_PROBE, LEAST_LAYER_ITEMS, MOST_BITS = 1.4427, 32, 2 ^ 32

local function add_layer(filter)
  local number, last = #filter + 1, filter[#filter]
  local items = math.max(filter.capacity, LEAST_LAYER_ITEMS) * 2 ^ (number - 1)
  local probes = filter.probes + (last and number or 0)
  local bits = math.ceil(items * probes * BITS_PER_PROBE / 8) * 8
  local start = last and last.start + last.bits or HEADER_BYTES * 8
  filter.is_overfull = start + bits > MOST_BITS
  if filter.is_overfull then return end
  filter[number] = { start = start, bits = bits, probes = probes, full_at = items + (last and last.full_at or 0) }
end

local function with_layers(filter)
  while not filter.is_overfull and (#filter == 0 or filter.count > filter[#filter].full_at) do add_layer(filter) end
  return filter
end

local function new(key, probes, capacity, rate)
  return with_layers({ key = key, guarding = 0, probes = tonumber(probes), capacity = tonumber(capacity),
    rate = tonumber(rate), count = 0, recent_until = 0, build = '0000000000' })
end

-- Gives nil for a filter that is missing.
local function open(key)
  local header = call('GETRANGE', key, 0, HEADER_BYTES - 1)
  if header == '' then return nil end
  if #header < HEADER_BYTES or header:sub(1, #MAGIC) ~= MAGIC then
    error('HOLDFAST the key of this Bloom filter holds something else, or a newer format', 0)
  end
  local _, guarding, probes, capacity, rate, count, recent_until, build = struct.unpack(HEADER, header)
  return with_layers({ key = key, guarding = guarding, probes = probes, capacity = capacity,
    rate = rate, count = count, recent_until = recent_until, build = build })
end

local function save_header(f)
  local header = struct.pack(HEADER, MAGIC, f.guarding, f.probes, f.capacity, f.rate, f.count, f.recent_until, f.build)
  call('SETRANGE', f.key, 0, header)
end

-- Positions come from a congruential generator that the fingerprint seeds. With the usual a + i * b, items whose
-- fingerprints are close share all their positions, which puts a floor under a small filter's rate.
local function probe(key, layer, state, increment, is_setting)
  local start, scale, fraction = layer.start, layer.bits / 4294967296, increment % 256 / 256
  local was_there = true
  for _ = 1, layer.probes do
    state = (state * 1664525 + increment) % 4294967296
    -- Redis would format a number as a float, which is slower.
    local position = format('%d', start + floor((state + fraction) * scale))
    if is_setting then
      if call('SETBIT', key, position, '1') == 0 then was_there = false end
    elseif call('GETBIT', key, position) == 0 then
      return false
    end
  end
  return was_there
end

local function is_in_layers(filter, count, state, increment)
  for number = count, 1, -1 do
    if probe(filter.key, filter[number], state, increment, false) then return true end
  end
  return false
end

-- Gives 1 for each item that the filter may hold, and 0 for each that it does not.
local function look_up(filter, fingerprints)
  local found = {}
  for position = 1, #fingerprints, FINGERPRINT_BYTES do
    local state, increment = struct.unpack(FINGERPRINT, fingerprints, position)
    found[#found + 1] = filter and is_in_layers(filter, #filter, state, increment) and 1 or 0
  end
  return found
end

-- Gives 1 for each item that was new. The caller saves the header.
local function insert(filter, fingerprints)
  local added = {}
  for position = 1, #fingerprints, FINGERPRINT_BYTES do
    local state, increment = struct.unpack(FINGERPRINT, fingerprints, position)
    local is_full = filter.count == filter[#filter].full_at
    local is_new = not is_in_layers(filter, is_full and #filter or #filter - 1, state, increment)
    if is_new and is_full then add_layer(filter) end
    is_new = is_new and not probe(filter.key, filter[#filter], state, increment, true)
    if is_new then filter.count = filter.count + 1 end
    added[#added + 1] = is_new and 1 or 0
  end
  return added
end

-- The id of the rebuild that made the filter, or false if the filter is missing or does not guard.
local function guarding_build(filter)
  return filter ~= nil and filter.guarding == 1 and filter.build
end

return {
  new = new,
  open = open,
  save_header = save_header,
  look_up = look_up,
  insert = insert,
  guarding_build = guarding_build,
}
