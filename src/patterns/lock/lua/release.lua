-- Takes a batch of requests out of their locks and queues, and offers each lock to whoever is next. With the empty
-- request it only sweeps. Its first write is a delete, so a full Redis runs it.
-- KEYS: the lock and queue of each request; last, where Redis evicts, the index of pinned locks.
-- ARGV: the prefix of the inboxes, and whether there is an index; then each request.
-- Replies: for each, whether it held the lock.

local open_holds = require('./holds.lua')
local open_queue = require('./queue.lua')
local read_clock = require('./now.lua')

local count = #ARGV - 2
local index = ARGV[2] == '1' and KEYS[2 * count + 1]

local replies = {}
for i = 1, count do
  local lock, queue_key, request = KEYS[2 * i - 1], KEYS[2 * i], ARGV[i + 2]
  local is_ownerless = string.find(request, '^%S+ %S+ %S+ %S+ $')
  local was_held = is_ownerless and redis.pcall('HDEL', lock, request) == 1

  local is_free = redis.call('EXISTS', lock, queue_key) == 0
  if not is_free then
    local now = read_clock()
    local holds = open_holds(lock, now)
    local queue = open_queue(queue_key, now, holds, ARGV[1])
    queue.leave(request)
    was_held = was_held or holds.remove(request)
    is_free = not holds.kind or holds.kind == 'foreign'
    queue.advance()
  end
  if index and is_free then redis.call('ZREM', index, lock) end
  replies[i] = was_held and 1 or 0
end
return replies
