-- MGET with the server's time, for whole values or only their heads.
-- KEYS: value keys.
-- ARGV: the offset of the last byte to read, or -1.
-- Replies: the time in ms, and a text for each key ('' for none).

local texts = {}
for i, key in ipairs(KEYS) do
  local text = redis.pcall('GETRANGE', key, 0, ARGV[1])
  -- A key of another type is a miss, not an error.
  texts[i] = type(text) == 'string' and text or ''
end
local time = redis.call('TIME')
return { time[1] * 1000 + math.floor(time[2] / 1000), texts }
