-- KEYS: the filter.
-- ARGV: fingerprints.
-- Replies: the filter's build if it is set to guard, and 1 for each item that it may hold.

local filters = require('./filter.lua')

local filter = filters.open(KEYS[1])
return { filters.guarding_build(filter), filters.look_up(filter, ARGV[1]) }
