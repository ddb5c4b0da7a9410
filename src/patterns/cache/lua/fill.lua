-- Stores each entry whose lease still stands, and wakes its waiters.
-- KEYS: for each, the value key and its state.
-- ARGV: the epoch, the inbox prefix, and the channel of changes. Then for each: the lease's stamp, freshMs (-1 for
--   ever), staleMs, and the dependencies with the payload.
-- Replies, for each: the head of the entry as it was stored, 'refused', or 'full'.

local state = require('./state.lua')
local epoch, inboxPrefix, changesChannel = ARGV[1], ARGV[2], ARGV[3]
local now = state.now()
local room = state.readMemory()
local isContended = state.isContended(KEYS)

local function fill(valueKey, stateKey, stamp, freshMs, staleMs, body)
  local lease, replaced = state.read(valueKey, epoch, now)
  if not lease or lease.stamp ~= stamp then return 'refused' end
  if lease.cap > 0 then
    local leftMs = lease.cap - now
    if leftMs <= 0 then return 'refused' end
    freshMs = freshMs < 0 and leftMs or math.min(freshMs, leftMs)
    staleMs = math.min(staleMs, leftMs - freshMs)
  end
  local growth = #body - (replaced and #replaced.text or 0)
  if growth > math.max(room, 0) then return 'full' end
  room = room - growth

  local head = string.format('2 %s %d %d %d %d ', stamp, now, freshMs, staleMs, lease.cap > 0 and 1 or 0)
  state.save(valueKey, nil, { text = head .. body, ends = freshMs < 0 and math.huge or now + freshMs + staleMs })
  if replaced then redis.pcall('PUBLISH', changesChannel, valueKey) end
  if isContended then state.wakeWaiters(stateKey, inboxPrefix) end
  return head
end

local replies = {}
for i = 1, (#ARGV - 3) / 4 do
  local at = 4 * i
  local freshMs, staleMs = tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2])
  replies[i] = fill(KEYS[2 * i - 1], KEYS[2 * i], ARGV[at], freshMs, staleMs, ARGV[at + 3])
end
return replies
