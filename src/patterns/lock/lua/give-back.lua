-- Undoes the grant of a RedLock attempt that got no majority. Arriving late, it must not undo a later attempt's.
-- KEYS: the lock and its queue.
-- ARGV: the prefix of the inboxes, the request, the attempt, and the ticket with which it queues again (0 for not).

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local request, attempt, ticket = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local now = read_clock()
local holds = open_holds(KEYS[1], now)
local hold = holds.get(request)
if not hold or hold.token == 0 or hold.attempt > attempt then return end

holds.remove(request)
local queue = open_queue(KEYS[2], now, holds, ARGV[1])
if ticket > 0 then
  queue.join(request, ticket)
  queue.keep_alive(request)
end
queue.advance(nil, request)
