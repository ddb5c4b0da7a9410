-- Ends the holds that have a token, and offers the lock to whoever is next.
-- KEYS: the lock and its queue.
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
open_queue(KEYS[2], now, holds, ARGV[1]).advance()
return was_held
