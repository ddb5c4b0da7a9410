-- Extends each lease, or releases it and wakes its waiters.
-- KEYS: for each, the value key and its state.
-- ARGV: the epoch and the inbox prefix. Then for each, the lease's stamp, the caller's id, and the lease in ms (0 to
--   release it).
-- Replies, for each: 1 if the lease stood, or 0.

local state = require('./state.lua')
local epoch, inboxPrefix = ARGV[1], ARGV[2]
local now = state.now()

local function renew(valueKey, stateKey, stamp, id, leaseMs)
  local lease, entry = state.read(valueKey, epoch, now)
  if not lease or lease.stamp ~= stamp then return 0 end
  if leaseMs > 0 then
    lease.ends = now + leaseMs
    state.save(valueKey, lease, entry)
  elseif lease.holder == id then
    state.save(valueKey, nil, entry)
    state.wakeWaiters(stateKey, inboxPrefix)
  end
  return 1
end

local replies = {}
for i = 1, (#ARGV - 2) / 3 do
  replies[i] = renew(KEYS[2 * i - 1], KEYS[2 * i], ARGV[3 * i], ARGV[3 * i + 1], tonumber(ARGV[3 * i + 2]))
end
return replies
