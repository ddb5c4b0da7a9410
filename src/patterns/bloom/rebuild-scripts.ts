import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import { FILTER_LUA } from './filter-lua.js'
import { JOURNAL_LUA } from './journal-lua.js'

// Every script here takes the keys filter, journal and draft, has the rebuild's id as ARGV[1], and is safe to repeat.
// Rebuilds may overlap: each has its own draft, and its own field in the journal.
const REBUILD_LUA = `${FILTER_LUA}${JOURNAL_LUA}
local id, member = ARGV[1], 'rebuild:' .. ARGV[1]
local filter, draft = open_filter(KEYS[1]), open_filter(KEYS[3])
local journal = open_journal(KEYS[2], filter)
local is_intact = draft and call('HEXISTS', journal.key, member) == 1

local function keep_for(ttl)
  call('PEXPIRE', KEYS[3], ttl)
  journal.pinned_until = math.max(journal.pinned_until, now + ttl)
  save_journal(journal)
end

local function leave_journal()
  if call('HDEL', journal.key, member) == 0 or call('HINCRBY', journal.key, 'rebuilds', -1) > 0 then return end
  -- With no recent add in it, the journal expires at once.
  journal.pinned_until = 0
  save_journal(journal)
end
`

/** Then: ttl, shape. Replies: the ms until a gap in the journal no longer matters, its first entry, and the time. */
export const beginDraft = defineScript(
  `${REBUILD_LUA}
if journal.gap_until > now then return { journal.gap_until - now, 0, 0 } end
draft = new_filter(KEYS[3], unpack(ARGV, 3))
draft.build = id
save_header(draft)
call('HINCRBY', journal.key, 'rebuilds', call('HSET', journal.key, member, 1))
keep_for(ARGV[2])
return { 0, journal.first, now }
`,
  reply.tuple(reply.integer, reply.integer, reply.integer),
)

/** Then: ttl. */
export const renewDraft = defineScript(
  `${REBUILD_LUA}
if not is_intact then return 0 end
keep_for(ARGV[2])
return 1
`,
  reply.integer,
  { isUrgent: true },
)

/** Replied in place of a count. A count lower than the last one means that a failover lost writes. */
export const LOST = -1

/** Then: the last count, fingerprints. Replies with the count. */
export const fillDraft = defineScript(
  `${REBUILD_LUA}
if not is_intact or draft.count < tonumber(ARGV[2]) then return ${LOST} end
insert(draft, ARGV[3])
save_header(draft)
return draft.count
`,
  reply.integer,
)

export const DONE = -1

/**
 * Replays a slice of the journal, and on reaching its end puts the draft in the filter's place.
 * Then: the last count, the next entry, when the rebuild began, the slice's size. Replies with the count and the next entry.
 */
export const finishDraft = defineScript(
  `${REBUILD_LUA}
if filter and filter.build == id then
  save_header(filter)
  return { filter.count, ${DONE} }
end
local cursor, began_at, budget = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
if not is_intact or draft.count < tonumber(ARGV[2]) or cursor < journal.first or cursor > journal.next then
  return { ${LOST}, 0 }
end
while cursor < journal.next and budget > 0 do
  local entry = call('HGET', journal.key, cursor)
  local is_recent = struct.unpack(KEPT_UNTIL, entry) >= began_at
  budget = budget - (is_recent and #insert(draft, entry:sub(KEPT_UNTIL_BYTES + 1)) or 1)
  cursor = cursor + 1
end
draft.guarding, draft.recent_until = 1, journal.kept_until
save_header(draft)
if cursor < journal.next then return { draft.count, cursor } end
call('PERSIST', draft.key)
call('RENAME', draft.key, KEYS[1])
leave_journal()
return { draft.count, ${DONE} }
`,
  reply.tuple(reply.integer, reply.integer),
)

export const discardDraft = defineScript(
  `${REBUILD_LUA}
call('DEL', KEYS[3])
leave_journal()
`,
  reply.ignored,
)
