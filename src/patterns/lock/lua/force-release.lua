-- Ends the holds that have a token, and offers the lock to whoever is next.
-- KEYS: the lock, its queue, and a hash of its tokens that were forced out in the last minute.
-- ARGV: the prefix of the inboxes, and the token.
-- Replies: whether there was such a hold.

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local now = read_clock()
local holds = open_holds(KEYS[1], now)
local was_held = 0
for _, hold in ipairs(holds.all()) do
  if hold.token == tonumber(ARGV[2]) and holds.remove(hold.request) then was_held = 1 end
end
-- A holder that has yet to learn of a restart would take its lock back.
if was_held == 1 then
  redis.call('HSET', KEYS[3], ARGV[2], '')
  redis.call('PEXPIRE', KEYS[3], '60000')
end
open_queue(KEYS[2], now, holds, ARGV[1]).advance()
return was_held
