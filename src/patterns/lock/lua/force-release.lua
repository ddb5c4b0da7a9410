-- Ends the holds that have a token, and offers the lock to whoever is next.
-- KEYS: the lock, its queue and its fence.
-- ARGV: the prefix of the inboxes, and the token.
-- Replies: whether there was such a hold.

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local now = read_clock()
local holds = open_holds(KEYS[1], now)
local token, was_held = tonumber(ARGV[2]), 0
for _, hold in ipairs(holds.all()) do
  if hold.token == token and holds.remove(hold.request) then was_held = 1 end
end
-- As if it had had a successor, so that a holder who has yet to learn of a restart cannot take the lock back.
if was_held == 1 and (tonumber(redis.call('GET', KEYS[3])) or 0) <= token then
  local expiry = math.max(now, math.floor(token / 1000)) + 60000
  redis.call('SET', KEYS[3], string.format('%d', token + 1), 'PXAT', string.format('%d', expiry))
end
open_queue(KEYS[2], now, holds, ARGV[1]).advance()
return was_held
