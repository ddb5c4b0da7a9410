-- Puts back adds that Redis may have lost. Only a rebuilt filter gets them, so one that has ended stays ended.
-- KEYS: the filter, the journal.
-- ARGV: fingerprints, the ms to keep them in the journal, a unique id.
-- Replies: the journal's id.

local filters = require('./filter.lua')
local journals = require('./journal.lua')

local filter = filters.open(KEYS[1])
local journal = journals.open(KEYS[2], filter, ARGV[3])

journals.append(journal, filter, ARGV[1], ARGV[2])
if filters.guarding_build(filter) then filters.insert(filter, ARGV[1]) end
if filter then filters.save_header(filter) end
return journal.id
