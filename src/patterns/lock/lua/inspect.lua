-- Shows a lock.
-- KEYS: the lock and its queue.
-- Replies: 'free', 'held' or 'foreign'; the ms until it ends (-1 for never); the number of waiters; and the holders.

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local now = read_clock()
local holds = open_holds(KEYS[1], now)
local holders, last_expiry = {}, now
for i, hold in ipairs(holds.all()) do
  holders[i], last_expiry = holds.describe(hold), math.max(last_expiry, hold.expiry)
end
local waiting = open_queue(KEYS[2], now, holds).count_alive()
if holds.kind == 'foreign' then return { 'foreign', redis.call('PTTL', KEYS[1]), waiting, {} } end
return { holds.kind and 'held' or 'free', last_expiry - now, waiting, holders }
