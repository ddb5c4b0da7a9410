-- Ends a pass whose invalidations have all landed. Only this renews the lease, so a follower that fails loses it.
-- KEYS: the lease, the cursor, and heartbeats.
-- ARGV: the follower's id, the lease in ms, the cursor, and its life in ms. Then for each heartbeat: until when it
--   stands, on this server's clock, or 0 to stop it now.
-- Replies: nothing.

-- A full Redis runs a script whose first write is a delete.
redis.call('DEL', KEYS[2])
redis.call('SET', KEYS[2], ARGV[3], 'PX', ARGV[4])
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A heartbeat holds `<ends> <for how many ms it has stood> <since when>`.
for i = 3, #ARGV - 2 do
  local ends = ARGV[i + 2]
  local oldEnds, since = string.match(redis.call('GET', KEYS[i]) or '', '^(%d+) %-?%d+ (%d+)$')
  if ends == '0' then
    redis.call('DEL', KEYS[i])
  elseif tonumber(ends) > math.max(now, tonumber(oldEnds or '0')) then
    since = since and tonumber(since) or now
    redis.call('SET', KEYS[i], string.format('%s %d %d', ends, now - since, since), 'PXAT', ends)
  end
end
