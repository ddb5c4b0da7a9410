-- For each miss, gives a lease to load it, or says why not.
-- KEYS: for each, the value key and its state.
-- ARGV: the epoch, the lease in ms, and the earliest cap. Then for each, `<id>` or `<id> <rejected> <overtake>`: the
--   caller, the stamp of an entry that it cannot use, and whom it does not wait for: a holder's id, '*' for anyone, '!'
--   to end their lease too, or ''.
-- Replies, for each: 1 for a new lease, whose stamp is `<id>@<epoch>`, { 'takeover', stamp }, { 'entry', text, now },
--   { 'busy', holder, remainingMs } or { 'writing' }.

local state = require('./state.lua')
local epoch, leaseMs, earliestCap = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local now = state.now()

local function capOf(settle)
  local cap = math.max(settle, earliestCap)
  return cap > now and cap or 0
end
local leaseTail = string.format(' %d %d\n', now + leaseMs, capOf(0))

local isContended = state.isContended(KEYS)

local function claim(valueKey, stateKey, request)
  if not isContended and not string.find(request, ' ', 1, true) then
    local text = 'L ' .. request .. '@' .. epoch .. ' ' .. request .. leaseTail
    if redis.call('SET', valueKey, text, 'NX', 'PX', ARGV[2]) then return 1 end
  end

  local id, rejected, overtake = string.match(request, '^(%S+) ?(%S*) ?(%S*)')
  local stamp = id .. '@' .. epoch
  local lease, entry = state.read(valueKey, epoch, now)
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
      return { 'takeover', lease.stamp }
    end
  end

  local isMarked, settle = state.readWrites(stateKey, now)
  if isMarked then return { 'writing' } end
  state.save(valueKey, { stamp = stamp, holder = id, ends = now + leaseMs, cap = capOf(settle) }, entry)
  return 1
end

local replies = {}
for i = 1, #ARGV - 3 do
  replies[i] = claim(KEYS[2 * i - 1], KEYS[2 * i], ARGV[i + 3])
end
return replies
