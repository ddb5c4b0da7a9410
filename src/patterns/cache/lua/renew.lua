-- Extends a lease, or releases it and wakes its waiters.
-- KEYS: the value key and its state.
-- ARGV: the epoch, the lease's stamp, the caller's id, the lease in ms (0 to release it), and the inbox prefix.
-- Replies: 1 if the lease stood, or 0.

local state = require('./state.lua')
local valueKey, stateKey = KEYS[1], KEYS[2]
local epoch, stamp, id, leaseMs, inboxPrefix = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local now = state.now()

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
