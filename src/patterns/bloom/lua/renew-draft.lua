-- KEYS: the filter, the journal, the draft.
-- ARGV: the rebuild's id, its build, the draft's ttl in ms.
-- Replies: 1, or 0 if part of the work is lost.

local rebuilds = require('./rebuild.lua')

local rebuild = rebuilds.open(KEYS, ARGV[1], ARGV[2])
if not rebuild.is_intact then return 0 end
rebuilds.keep_for(rebuild, ARGV[3])
return 1
