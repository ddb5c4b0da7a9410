import type { KeyLayout } from '../../client/keys.js'

/** A cache key and a tag are kept alike: a value (the entry, or the tag's version), and a hash of state beside it. */
export type KeyPair = readonly [value: string, state: string]

export const entryKey = (keys: KeyLayout, key: string) => keys.of('cache', key)
export const tagKey = (keys: KeyLayout, tag: string) => keys.of('tag', tag)
export const withState = (keys: KeyLayout, value: string): KeyPair => [value, keys.beside(value, 'state')]

/** Carries the Redis key of each entry or tag that has changed, for the local tiers. */
export const changesChannel = (keys: KeyLayout) => keys.of('changes', 'cache')

/**
 * What every script on a KeyPair starts with. The hash holds, with times in ms on the server's clock:
 *
 * - `fill:<id>`: `<end> <cap>`, a lease to load. What it stores ends at `cap`, unless that is 0.
 * - `newest`: the id of the latest such lease.
 * - `wait:<id>`: a waiter, woken when the leases end.
 * - `mark:<id>`: `<end> <delay>`, a write in progress.
 * - `settle`: until when the database's replicas may still lack the last write.
 */
export const STATE_FUNCTIONS = `
local valueKey, stateKey = KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function twoNumbers(text)
  local first, second = string.match(text, '(%d+) (%d+)')
  return tonumber(first), tonumber(second)
end

local function readState()
  local state = { leases = {}, waiters = {}, spentMarks = {}, busyUntil = 0, settle = 0, isMarked = false }
  local fields = redis.call('HGETALL', stateKey)
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    local kind = string.sub(name, 1, 5)
    if kind == 'fill:' then
      table.insert(state.leases, name)
      state.busyUntil = math.max(state.busyUntil, (twoNumbers(value)))
    elseif kind == 'wait:' then
      table.insert(state.waiters, name)
    elseif kind == 'mark:' then
      -- A writer that died may have committed at any time up to the end of its mark.
      local ends, delay = twoNumbers(value)
      if ends > now then state.isMarked = true
      elseif ends + delay > now then state.settle = math.max(state.settle, ends + delay)
      else table.insert(state.spentMarks, name) end
    elseif name == 'settle' then
      state.settle = math.max(state.settle, tonumber(value))
    elseif name == 'newest' then
      state.newest = value
    end
  end
  return state
end

local function keepStateFor(ms)
  if redis.call('PTTL', stateKey) < ms then redis.call('PEXPIRE', stateKey, ms) end
end

local function wakeWaiters(state, inboxPrefix)
  for _, name in ipairs(state.waiters) do
    local id = string.sub(name, 6)
    redis.call('HDEL', stateKey, name)
    redis.pcall('PUBLISH', inboxPrefix .. string.match(id, '^[^.]*'), id)
  end
end

local function revokeLeases(state)
  for _, name in ipairs(state.leases) do redis.call('HDEL', stateKey, name) end
  if state.newest then redis.call('HDEL', stateKey, 'newest') end
end
`
