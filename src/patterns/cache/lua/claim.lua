-- For each miss, gives a lease to load it, or says why not.
-- KEYS: for each, the value key and its state.
-- ARGV: the epoch, the lease in ms, and the earliest cap. Then for each: the caller's id, the stamp of an entry that
--   it cannot use, and whom it does not wait for: a holder's id, '*' for anyone, '!' to end their lease too, or ''.
-- Replies, for each: { 'lease', stamp }, { 'entry', text, now }, { 'busy', holder, remainingMs } or { 'writing' }.

local state = require('./state.lua')
local epoch, leaseMs, earliestCap = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local now = state.now()

local function claim(valueKey, stateKey, id, rejected, overtake)
  local lease, entry
  local cap = earliestCap
  if redis.call('EXISTS', valueKey, stateKey) > 0 then
    lease, entry = state.read(valueKey, epoch, now)
    if entry and entry.stamp ~= rejected and overtake ~= '!' then return { 'entry', entry.text, now } end

    -- A write deletes the lease, so while one stands there is no mark to look for.
    if lease and overtake ~= '!' then
      if overtake ~= '*' and overtake ~= lease.holder then
        redis.call('HSET', stateKey, 'wait:' .. id, '')
        state.keepFor(stateKey, leaseMs)
        return { 'busy', lease.holder, lease.ends - now }
      end
      -- A takeover shares the stamp, and the first to fill wins. Were the older load shut out, a loader that is slower
      -- than `wait` would be overtaken every time, and nothing would ever be stored.
      if lease.cap == 0 or lease.cap > now then
        lease.holder, lease.ends = id, now + leaseMs
        state.save(valueKey, lease, entry)
        return { 'lease', lease.stamp }
      end
    end

    local isMarked, settle = state.readWrites(stateKey, now)
    if isMarked then return { 'writing' } end
    cap = math.max(cap, settle)
  end

  lease = { stamp = id .. '@' .. epoch, holder = id, ends = now + leaseMs, cap = cap > now and cap or 0 }
  state.save(valueKey, lease, entry)
  return { 'lease', lease.stamp }
end

local replies = {}
for i = 1, (#ARGV - 3) / 3 do
  replies[i] = claim(KEYS[2 * i - 1], KEYS[2 * i], ARGV[3 * i + 1], ARGV[3 * i + 2], ARGV[3 * i + 3])
end
return replies
