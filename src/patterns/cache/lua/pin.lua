-- Gives each tag's stamp before a load, and makes it last as long as the entry will.
-- KEYS: for each, the tag's value key and the state that its writers mark.
-- ARGV: the epoch, and an id for new stamps. Then for each: how long it must last in ms, or -1 for ever.
-- Replies, for each: { 'pinned', stamp, when it ends or 0 }, { 'writing' } or { 'full' }.

local state = require('./state.lua')
local epoch, newStamp = ARGV[1], ARGV[2] .. '@' .. ARGV[1]
local now = state.now()
local room

local function pin(valueKey, stateKey, lifeMs)
  local isMarked, settle = state.readWrites(stateKey, now)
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

  if settle > now then
    redis.call('SET', valueKey, stamp, 'PXAT', string.format('%d', settle))
    return { 'pinned', stamp, settle }
  elseif lifeMs == '-1' then
    redis.call('SET', valueKey, stamp)
  elseif pttl >= 0 and pttl < tonumber(lifeMs) then
    redis.call('SET', valueKey, stamp, 'PX', lifeMs)
  end
  return { 'pinned', stamp, 0 }
end

local replies = {}
for i = 1, #ARGV - 2 do
  replies[i] = pin(KEYS[2 * i - 1], KEYS[2 * i], ARGV[i + 2])
end
return replies
