-- KEYS: the filter, the journal, the draft.
-- ARGV: the rebuild's id, its build, the draft's last count, fingerprints.
-- Replies: 'filled' and the count, or 'lost'. A count below the last one means that a failover lost writes.

local filters = require('./filter.lua')
local rebuilds = require('./rebuild.lua')

local rebuild = rebuilds.open(KEYS, ARGV[1], ARGV[2])
local draft = rebuild.draft
if not rebuild.is_intact or draft.count < tonumber(ARGV[3]) then return { 'lost' } end
filters.insert(draft, ARGV[4])
filters.save_header(draft)
return { 'filled', draft.count }
