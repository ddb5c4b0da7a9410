-- Stops a filter from guarding if it lacks a row that exists.
-- KEYS: the filter.
-- ARGV: the row's fingerprint.
-- Replies: the build that lacks the row, or nil.

local filters = require('./filter.lua')

local filter = filters.open(KEYS[1])
if not filter or filters.look_up(filter, ARGV[1])[1] == 1 then return false end
filter.guarding = 0
filters.save_header(filter)
return filter.build
