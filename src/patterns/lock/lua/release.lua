-- Takes a batch of requests out of their locks and queues, and offers each lock to whoever is next. With the empty
-- request it only sweeps. Its first write is a delete, so a full Redis runs it.
-- KEYS: the lock and queue of each request; last, where Redis evicts, the index of pinned locks.
-- ARGV: the prefix of the inboxes, and whether there is an index; then each request.
-- Replies (see `eachOf` in replies.ts): for each, whether it held the lock.

local count = #ARGV - 2
local index = ARGV[2] == '1' and KEYS[2 * count + 1]

local replies = {}
for i = 1, count do
  -- A request that ends in a space has no owner, so its field is all that the lock has of it.
  local request = ARGV[i + 2]
  replies[i] = string.byte(request, -1) == 32 and redis.pcall('HDEL', KEYS[2 * i - 1], request) == 1 and 1 or 0
end

local are_all_free = redis.call('EXISTS', unpack(KEYS, 1, 2 * count)) == 0
if are_all_free and not index then return count == 1 and replies[1] or replies end

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local now = read_clock()
for i = 1, count do
  local lock, queue_key, request = KEYS[2 * i - 1], KEYS[2 * i], ARGV[i + 2]
  local is_free = are_all_free or redis.call('EXISTS', lock, queue_key) == 0
  if not is_free then
    local holds = open_holds(lock, now)
    local queue = open_queue(queue_key, now, holds, ARGV[1])
    if replies[i] == 0 then
      queue.leave(request)
      replies[i] = holds.remove(request) and 1 or 0
    end
    is_free = not holds.kind or holds.kind == 'foreign'
    queue.advance()
  end
  if index and is_free then redis.call('ZREM', index, lock) end
end
return replies
