-- KEYS: the filter, the journal, the draft.
-- ARGV: the rebuild's id.
-- Replies: nothing.

local rebuilds = require('./rebuild.lua')

local rebuild = rebuilds.open(KEYS, ARGV[1])
redis.call('DEL', KEYS[3])
rebuilds.leave_journal(rebuild)
