import * as reply from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import { FILTER_LUA } from './filter-lua.js'
import { JOURNAL_LUA } from './journal-lua.js'
import type { LayerFill } from './layout.js'

/** KEYS: filter, journal. ARGV: fingerprints, how long to keep them, shape. Replies: is overfull, and which were new. */
export const addItems = defineScript(
  `${FILTER_LUA}${JOURNAL_LUA}
local filter = open_filter(KEYS[1]) or new_filter(KEYS[1], unpack(ARGV, 3))
local journal = open_journal(KEYS[2], filter)
local kept_until = now + ARGV[2]

-- First, since a full Redis refuses a script only at its first write.
call('HSET', journal.key, journal.next, struct.pack(KEPT_UNTIL, kept_until) .. ARGV[1])
journal.next = journal.next + 1
-- Each add drops a few entries, so the journal shrinks faster than it grows and no call pays for many.
for _ = 1, journal.pinned_until < now and 4 or 0 do
  if struct.unpack(KEPT_UNTIL, call('HGET', journal.key, journal.first)) >= now then break end
  call('HDEL', journal.key, journal.first)
  journal.first = journal.first + 1
end
filter.recent_until = math.max(filter.recent_until, kept_until)
journal.kept_until = math.max(journal.kept_until, filter.recent_until)
save_journal(journal)

local added = insert(filter, ARGV[1])
save_header(filter)
return { filter.is_overfull and 1 or 0, added }
`,
  reply.tuple(reply.integer, reply.list(reply.integer)),
)

/** KEYS: filter. ARGV: fingerprints. Replies: is guarding, and which may be there. */
export const findItems = defineScript(
  `${FILTER_LUA}
local filter = open_filter(KEYS[1])
return { filter and filter.guarding or 0, look_up(filter, ARGV[1]) }
`,
  reply.tuple(reply.integer, reply.list(reply.integer)),
  { isRepeatable: true },
)

/** KEYS: filter. ARGV: the fingerprint of a row that exists. Replies with the id of the build that lacks it, if so. */
export const standDown = defineScript(
  `${FILTER_LUA}
local filter = open_filter(KEYS[1])
if not filter or look_up(filter, ARGV[1])[1] == 1 then return false end
filter.guarding = 0
save_header(filter)
return filter.build
`,
  reply.nullable(reply.text),
)

/** KEYS: filter. Replies: is guarding, count, capacity, rate, layers; or nothing for a filter that is missing. */
export const describeFilter = defineScript(
  `${FILTER_LUA}
local filter = open_filter(KEYS[1])
if not filter then return {} end
local layers, counted = {}, 0
for number, layer in ipairs(filter) do
  local reached = number == #filter and filter.count or layer.full_at
  layers[number], counted = { reached - counted, layer.bits, layer.probes }, reached
end
return { filter.guarding, filter.count, filter.capacity, string.format('%.17g', filter.rate), layers }
`,
  (stored): [number, number, number, string, LayerFill[]] | [] =>
    reply.array(stored).length === 0
      ? []
      : reply.tuple(
          reply.integer,
          reply.integer,
          reply.integer,
          reply.text,
          reply.list(reply.tuple(reply.integer, reply.integer, reply.integer)),
        )(stored),
  { isRepeatable: true },
)
