-- Stores each entry whose lease still stands, and wakes its waiters.
-- KEYS: for each, the value key and its state.
-- ARGV: the epoch, the inbox prefix, and the channel of changes. Then for each, `<stamp> <freshMs> <staleMs> <body>`:
--   the lease's stamp, -1 to be fresh for ever, and the dependencies with the payload.
-- Replies, for each: the time if it was stored as given, { 'capped', time, freshMs, staleMs }, { 'refused' } or
--   { 'full' }.

local state = require('./state.lua')
local call, find, sub = redis.call, string.find, string.sub
local epoch, inboxPrefix, changesChannel = ARGV[1], ARGV[2], ARGV[3]
local now = state.now()
local storedAt = string.format(' %d ', now)
local room = state.readMemory()
local isContended = state.isContended(KEYS)

-- Gives the cap of the lease with this stamp and the entry that it replaces, or nothing if that lease has ended.
local function readLease(valueKey, stamp)
  local text = call('MGET', valueKey)[1] or ''
  -- Mostly the key holds a lease alone, with no cap, and expires with it. An entry never ends as that does: its payload
  -- has no newline, and the newline before an empty payload follows a space or a bracket.
  if sub(text, -3) == ' 0\n' and find(text, stamp, 3, true) == 3 and sub(stamp, -#epoch) == epoch then return 0 end
  local lease, replaced = state.parse(text, epoch, now)
  if lease and lease.stamp == stamp then return lease.cap, replaced end
end

local function fill(valueKey, stateKey, request)
  local stampEnd = find(request, ' ', 1, true)
  local stamp = sub(request, 1, stampEnd - 1)
  local cap, replaced = readLease(valueKey, stamp)
  if not cap then return { 'refused' } end

  local _, headEnd, lifetimes, freshMs, staleMs = find(request, '^ ((%S+) (%S+)) ', stampEnd)
  freshMs, staleMs = tonumber(freshMs), tonumber(staleMs)
  if cap > 0 then
    local leftMs = cap - now
    if leftMs <= 0 then return { 'refused' } end
    freshMs = freshMs < 0 and leftMs or math.min(freshMs, leftMs)
    staleMs = math.min(staleMs, leftMs - freshMs)
    lifetimes = string.format('%d %d', freshMs, staleMs)
  end
  local growth = #request - headEnd - (replaced and #replaced.text or 0)
  if growth > 0 and growth > room then return { 'full' } end
  room = room - growth

  local text = '2 ' .. stamp .. storedAt .. lifetimes .. (cap > 0 and ' 1' or ' 0') .. sub(request, headEnd)
  state.set(valueKey, text, freshMs < 0 and math.huge or now + freshMs + staleMs)
  if replaced then redis.pcall('PUBLISH', changesChannel, valueKey) end
  if isContended then state.wakeWaiters(stateKey, inboxPrefix) end
  return cap > 0 and { 'capped', now, freshMs, staleMs } or now
end

local replies = {}
for i = 1, #ARGV - 3 do
  replies[i] = fill(KEYS[2 * i - 1], KEYS[2 * i], ARGV[i + 3])
end
return replies
