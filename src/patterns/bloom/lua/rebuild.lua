-- What the steps of a rebuild share. Each step is safe to repeat.
-- Rebuilds may overlap: each has its own draft, and its own field in the journal.

local filters = require('./filter.lua')
local journals = require('./journal.lua')
local call = redis.call

-- `keys` are the filter, the journal and the draft. `build` names the epoch, so a draft from another is not intact.
local function open(keys, id, build)
  local filter, draft, member = filters.open(keys[1]), filters.open(keys[3]), 'rebuild:' .. id
  return {
    filter = filter,
    journal = journals.open(keys[2], filter, id),
    draft = draft,
    member = member,
    is_intact = draft ~= nil and draft.build == build and call('HEXISTS', keys[2], member) == 1,
  }
end

local function keep_for(rebuild, ttl_ms)
  local journal = rebuild.journal
  call('PEXPIRE', rebuild.draft.key, ttl_ms)
  journal.pinned_until = math.max(journal.pinned_until, journal.now + ttl_ms)
  journals.save(journal)
end

local function leave_journal(rebuild)
  local journal = rebuild.journal
  if call('HDEL', journal.key, rebuild.member) == 0 or call('HINCRBY', journal.key, 'rebuilds', -1) > 0 then return end
  -- With no recent add in it, the journal expires at once.
  journal.pinned_until = 0
  journals.save(journal)
end

return { open = open, keep_for = keep_for, leave_journal = leave_journal }
