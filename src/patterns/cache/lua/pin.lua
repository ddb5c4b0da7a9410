-- Gives each tag's stamp before a load or after it, and makes it last as long as the entry will.
-- KEYS: for each, the tag's value key and the state that its writers mark.
-- ARGV: the epoch, and an id for new stamps. Then for each: how long it must last in ms, or -1 for ever, and 1
--   if the load has run already.
-- Replies, for each: { 'pinned', stamp, when it ends or 0, since when no write can have been missed, now },
--   { 'writing' } or { 'full' }.

local state = require('./state.lua')
local epoch, now = ARGV[1], state.now()
local newStamp = string.format('%s.%d@%s', ARGV[2], now, epoch)
local room, mayHaveEvicted

local function infoNumber(section, field)
  local info = redis.pcall('INFO', section)
  return type(info) == 'string' and tonumber(string.match(info, '\n' .. field .. ':(%-?%d+)')) or nil
end

-- The count leaves out what was evicted before a restart, or by the primary that this server took over from.
local function hasEvictedNone()
  return infoNumber('stats', 'evicted_keys') == 0
    and (infoNumber('server', 'uptime_in_seconds') or 0) * 1000 > state.TAG_MEMORY_MS
    and (infoNumber('replication', 'second_repl_offset') or -1) == -1
end

-- A load that began after this moment has seen every write of the tag.
local function unwrittenSince(stateKey, settle, stamp)
  -- Within the delay, the stamp's own end covers the lag of the database's replicas.
  if settle > now then return tonumber(redis.call('HGET', stateKey, 'written')) or now end
  if settle > 0 then return settle end

  if mayHaveEvicted == nil then mayHaveEvicted = select(2, state.readMemory()) ~= 'none' and not hasEvictedNone() end
  -- Every write deletes the stamp, so its age counts even where the record of a write may have been evicted.
  local madeAt = tonumber(string.match(stamp, '%.(%d+)@')) or now
  return mayHaveEvicted and madeAt or math.min(madeAt, now - state.TAG_MEMORY_MS)
end

local function pin(valueKey, stateKey, lifeMs, isLate)
  local isMarked, settle = state.readWrites(stateKey, now, state.TAG_MEMORY_MS)
  if isMarked then return { 'writing' } end

  -- A stamp made soon after a write ends at that write's deadline. The tilde keeps it from being prolonged.
  local prefix = settle > now and '~' or ''
  local stamp = string.match(redis.call('MGET', valueKey)[1] or '', '^' .. prefix .. '[%w.]+@' .. epoch .. '$')
  local pttl = stamp and redis.call('PTTL', valueKey) or 0
  if not stamp then
    room = room or state.readMemory()
    if room <= 0 then return { 'full' } end
    stamp = prefix .. newStamp
  end

  local since = isLate and unwrittenSince(stateKey, settle, stamp) or now
  if settle > now then
    redis.call('SET', valueKey, stamp, 'PXAT', string.format('%d', settle))
    return { 'pinned', stamp, settle, since, now }
  elseif lifeMs == '-1' then
    redis.call('SET', valueKey, stamp)
  elseif pttl >= 0 and pttl < tonumber(lifeMs) then
    redis.call('SET', valueKey, stamp, 'PX', lifeMs)
  end
  return { 'pinned', stamp, 0, since, now }
end

local replies = {}
for i = 1, (#ARGV - 2) / 2 do
  replies[i] = pin(KEYS[2 * i - 1], KEYS[2 * i], ARGV[2 * i + 1], ARGV[2 * i + 2] == '1')
end
return replies
