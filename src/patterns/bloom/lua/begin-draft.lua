-- Makes an empty draft, and pins the journal.
-- KEYS: the filter, the journal, the draft.
-- ARGV: the rebuild's id, its build, the draft's ttl in ms, probes, capacity, rate.
-- Replies: 'gap' and the ms until a gap in the journal no longer matters; or 'begun', the journal's first entry, the
-- time, and the old filter's build if it is set to guard.

local filters = require('./filter.lua')
local rebuilds = require('./rebuild.lua')

local rebuild = rebuilds.open(KEYS, ARGV[1], ARGV[2])
local journal = rebuild.journal
if journal.gap_until > journal.now then return { 'gap', journal.gap_until - journal.now } end

rebuild.draft = filters.new(KEYS[3], ARGV[4], ARGV[5], ARGV[6])
rebuild.draft.build = ARGV[2]
filters.save_header(rebuild.draft)
redis.call('HINCRBY', journal.key, 'rebuilds', redis.call('HSET', journal.key, rebuild.member, 1))
rebuilds.keep_for(rebuild, ARGV[3])
return { 'begun', journal.first, journal.now, filters.guarding_build(rebuild.filter) }
