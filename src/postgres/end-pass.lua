-- Ends a pass whose invalidations have all landed. Only this renews the lease, so a follower that fails loses it.
-- KEYS: the lease, the cursor, and heartbeats.
-- ARGV: the follower's id, the lease in ms, the cursor, and its life in ms. Then for each heartbeat: until when it
--   stands, on this server's clock, or 0 to stop it now.
-- Replies: nothing.

-- A full Redis runs a script whose first write is a delete.
redis.call('DEL', KEYS[2])
redis.call('SET', KEYS[2], ARGV[3], 'PX', ARGV[4])
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end

for i = 3, #ARGV - 2 do
  local ends = ARGV[i + 2]
  if ends == '0' then
    redis.call('DEL', KEYS[i])
  elseif tonumber(ends) > (tonumber(redis.call('GET', KEYS[i]) or '') or 0) then
    redis.call('SET', KEYS[i], ends, 'PXAT', ends)
  end
end
