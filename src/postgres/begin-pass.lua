-- Begins a follower's pass. The lease only spares the database: passes that overlap are as right as one.
-- KEYS: the lease, and the cursor.
-- ARGV: the follower's id, and the lease in ms.
-- Replies: 1 if it holds the lease, the server's time in ms, and the cursor ('' for none).

local holder = redis.call('GET', KEYS[1])
if not holder then
  -- A full Redis runs a script whose first write is a delete.
  redis.call('DEL', KEYS[1])
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
  holder = ARGV[1]
end

local time = redis.call('TIME')
return { holder == ARGV[1] and 1 or 0, time[1] * 1000 + math.floor(time[2] / 1000), redis.call('GET', KEYS[2]) or '' }
