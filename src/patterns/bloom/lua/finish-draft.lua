-- Replays a slice of the journal, and on reaching its end puts the draft in the filter's place.
-- KEYS: the filter, the journal, the draft.
-- ARGV: the rebuild's id, its build, the draft's last count, the next entry, when the rebuild began, the items in a
-- slice, the filter's ttl in ms (0 for none).
-- Replies: 'more', the count and the next entry; 'done'; or 'lost'.

local filters = require('./filter.lua')
local journals = require('./journal.lua')
local rebuilds = require('./rebuild.lua')

local rebuild = rebuilds.open(KEYS, ARGV[1], ARGV[2])
local filter, journal, draft = rebuild.filter, rebuild.journal, rebuild.draft
if not draft and filter and filter.build == ARGV[2] then
  -- A repeat. It writes, so that WAIT covers it.
  filters.save_header(filter)
  return { 'done' }
end

local cursor, began_at, budget = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
if not rebuild.is_intact or draft.count < tonumber(ARGV[3]) or cursor < journal.first or cursor > journal.next then
  return { 'lost' }
end
while cursor < journal.next and budget > 0 do
  local kept_until, fingerprints = journals.read(journal, cursor)
  budget = budget - (kept_until >= began_at and #filters.insert(draft, fingerprints) or 1)
  cursor = cursor + 1
end
draft.guarding, draft.recent_until = 1, journal.kept_until
filters.save_header(draft)
if cursor < journal.next then return { 'more', draft.count, cursor } end

if ARGV[7] == '0' then redis.call('PERSIST', draft.key) else redis.call('PEXPIRE', draft.key, ARGV[7]) end
redis.call('RENAME', draft.key, KEYS[1])
rebuilds.leave_journal(rebuild)
return { 'done' }
