/**
 * The journal of recent adds, which a rebuild replays: its source cannot show a row that is not committed yet, nor one
 * that was added behind its cursor. A hash with the entries `first` to `next - 1`, each a time until which it is kept,
 * and fingerprints. While a rebuild has it pinned, no entry is dropped. Times are milliseconds.
 */
export const JOURNAL_LUA = `
local clock = call('TIME')
local now = clock[1] * 1000 + floor(clock[2] / 1000)
local KEPT_UNTIL, KEPT_UNTIL_BYTES = '>d', 8

local function open_journal(key, filter)
  local f = call('HMGET', key, 'first', 'next', 'kept_until', 'pinned_until', 'gap_until')
  return { key = key, first = tonumber(f[1] or 0), next = tonumber(f[2] or 0), kept_until = tonumber(f[3] or 0),
    pinned_until = tonumber(f[4] or 0),
    -- The filter knows until when there should be a journal, so an eviction does not go unnoticed.
    gap_until = tonumber(f[5] or filter and filter.recent_until or 0) }
end

local function save_journal(j)
  call('HSET', j.key, 'first', j.first, 'next', j.next, 'kept_until', j.kept_until,
    'pinned_until', j.pinned_until, 'gap_until', j.gap_until)
  call('PEXPIREAT', j.key, math.max(j.kept_until, j.pinned_until) + 1)
end
`
