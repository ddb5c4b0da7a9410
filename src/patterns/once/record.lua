-- Reads or advances the record of one key. Every step is safe to repeat.
-- Records are fields of a hash that never expires, so no volatile policy evicts one, and none can go missing alone. The
-- field with the empty name is `<epoch> <since>`: the hash lacks nothing that was written after that time.
-- A record is `begun <fingerprint> <its only attempt, or nothing after several>` or `done <fingerprint> <payload>`.
-- KEYS: the records, and when each ends.
-- ARGV: the epoch; whether a missing hash is a new one; the step ('read', 'begin' or 'finish'); the key ('' only to
--   sweep); the fingerprint; how long the record lasts; the attempt to begin, or the payload to finish with.
-- Replies: { 'done', payload }, { 'conflict' } or { 'open', may_have_run }. A finish that counts gets 'open'.

local records, ends = KEYS[1], KEYS[2]
local epoch, is_new, step, key, fingerprint, lasts_ms, content = unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function drop(...)
  redis.call('HDEL', records, ...)
  redis.call('ZREM', ends, ...)
end

-- A full Redis runs a script whose first write is a delete. It must, or records that have ended would keep it full.
redis.call('ZREM', ends, '')
local ended = redis.call('ZRANGEBYSCORE', ends, '-inf', string.format('%d', now), 'LIMIT', '0', '100')
if ended[1] then drop(unpack(ended)) end

local known_epoch, since = string.match(redis.call('HGET', records, '') or '', '^(%S+) (%d+)$')
if known_epoch ~= epoch then
  since = not known_epoch and is_new == '1' and 0 or now
  redis.call('HSET', records, '', string.format('%s %d', epoch, since))
end
if key == '' then return { 'open', 1 } end

if (tonumber(redis.call('ZSCORE', ends, key)) or math.huge) <= now then drop(key) end
local record = redis.call('HGET', records, key)
local state, known_fingerprint, rest = string.match(record or '', '^(%a+) (%S+) (.*)$')
if record and not state then return redis.error_reply('HOLDFAST a record of once is damaged') end
if record and known_fingerprint ~= fingerprint then return { 'conflict' } end
if state == 'done' then
  -- WAIT covers a repeat only if it writes.
  if step == 'finish' then redis.call('HSET', records, key, record) end
  return { 'done', rest }
end

local follows_another = record and rest ~= content
local ends_at = string.format('%d', now + lasts_ms)
if step == 'begin' then
  redis.call('HSET', records, key, 'begun ' .. fingerprint .. ' ' .. (follows_another and '' or content))
  redis.call('ZADD', ends, 'GT', ends_at, key)
elseif step == 'finish' then
  redis.call('HSET', records, key, 'done ' .. fingerprint .. ' ' .. content)
  redis.call('ZADD', ends, ends_at, key)
end
local may_lack_record = tonumber(since) > 0 and now < since + lasts_ms
return { 'open', (follows_another or may_lack_record) and 1 or 0 }
