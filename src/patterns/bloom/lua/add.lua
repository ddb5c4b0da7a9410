-- Adds items to a filter, which it makes if there is none, and to the journal.
-- KEYS: the filter, the journal.
-- ARGV: fingerprints, the ms to keep them in the journal, the filter's ttl in ms (0 for none), probes, capacity, rate,
-- a unique id.
-- Replies: whether the filter is overfull, the journal's id, and 1 for each item that was new.

local filters = require('./filter.lua')
local journals = require('./journal.lua')

local filter = filters.open(KEYS[1]) or filters.new(KEYS[1], ARGV[4], ARGV[5], ARGV[6])
local journal = journals.open(KEYS[2], filter, ARGV[7])

-- First, since a full Redis refuses a script only at its first write.
journals.append(journal, filter, ARGV[1], ARGV[2])
local added = filters.insert(filter, ARGV[1])
filters.save_header(filter)
if ARGV[3] ~= '0' and redis.call('PTTL', filter.key) < 0 then redis.call('PEXPIRE', filter.key, ARGV[3]) end
return { filter.is_overfull and 1 or 0, journal.id, added }
