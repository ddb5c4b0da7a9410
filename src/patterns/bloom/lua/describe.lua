-- KEYS: the filter.
-- Replies: nil for a filter that is missing. Otherwise its build if it is set to guard, its count, capacity and rate,
-- and the items, bits and probes of each layer.

local filters = require('./filter.lua')

local filter = filters.open(KEYS[1])
if not filter then return false end
local layers, counted = {}, 0
for number, layer in ipairs(filter) do
  local reached = number == #filter and filter.count or layer.full_at
  layers[number], counted = { reached - counted, layer.bits, layer.probes }, reached
end
return { filters.guarding_build(filter), filter.count, filter.capacity, string.format('%.17g', filter.rate), layers }
