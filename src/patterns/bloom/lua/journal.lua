-- The journal of recent adds, which a rebuild replays: its source cannot show a row that is not committed yet, nor one
-- that was added behind its cursor. A hash with the entries `first` to `next - 1`, each a time until which it is kept,
-- and fingerprints. While a rebuild has it pinned, no entry is dropped. Times are milliseconds.

local call = redis.call
local KEPT_UNTIL, KEPT_UNTIL_BYTES = '>d', 8
-- Writers look for the journal once a second, and must not take its expiry for a loss.
local LINGER_MS = 3000

-- `caller` is a unique id.
local function open(key, filter, caller)
  local clock = call('TIME')
  local f = call('HMGET', key, 'first', 'next', 'kept_until', 'pinned_until', 'gap_until', 'id')
  return {
    key = key,
    now = clock[1] * 1000 + math.floor(clock[2] / 1000),
    first = tonumber(f[1] or 0),
    next = tonumber(f[2] or 0),
    kept_until = tonumber(f[3] or 0),
    pinned_until = tonumber(f[4] or 0),
    -- The filter knows until when there should be a journal, so an eviction does not go unnoticed.
    gap_until = tonumber(f[5] or filter and filter.recent_until or 0),
    -- Tells this journal from one that was lost before it.
    id = f[6] or caller .. ' ' .. clock[1] .. '.' .. clock[2],
  }
end

local function save(j)
  call('HSET', j.key, 'first', j.first, 'next', j.next, 'kept_until', j.kept_until,
    'pinned_until', j.pinned_until, 'gap_until', j.gap_until, 'id', j.id)
  call('PEXPIREAT', j.key, string.format('%d', math.max(j.kept_until + LINGER_MS, j.pinned_until)))
end

-- Gives the time until which the entry is kept, and its fingerprints.
local function read(journal, index)
  local entry = call('HGET', journal.key, index)
  return struct.unpack(KEPT_UNTIL, entry), entry:sub(KEPT_UNTIL_BYTES + 1)
end

-- Also notes in the filter, if there is one, how long the journal should last. The caller saves the filter's header.
local function append(journal, filter, fingerprints, keep_ms)
  local kept_until = journal.now + keep_ms
  call('HSET', journal.key, journal.next, struct.pack(KEPT_UNTIL, kept_until) .. fingerprints)
  journal.next = journal.next + 1
  -- Each add drops a few entries, so the journal shrinks faster than it grows and no call pays for many.
  for _ = 1, journal.pinned_until < journal.now and 4 or 0 do
    if read(journal, journal.first) >= journal.now then break end
    call('HDEL', journal.key, journal.first)
    journal.first = journal.first + 1
  end
  journal.kept_until = math.max(journal.kept_until, kept_until, filter and filter.recent_until or 0)
  if filter then filter.recent_until = journal.kept_until end
  save(journal)
end

return { open = open, save = save, read = read, append = append }
