-- Reads the record of the epoch, and replaces it if it is the one that the caller read before.
-- KEYS: the record.
-- ARGV: nothing, or the record that was read ('' for none) and its replacement.
-- Replies: the record that stands ('' for none), and the server's time in ms.

local record = redis.call('GET', KEYS[1]) or ''
-- Other bytes would not survive the way to the caller and back.
if record:find('[^ -~]') then record = 'foreign' end
if record == ARGV[1] then
  -- A full Redis runs a script whose first write is a delete.
  redis.call('DEL', KEYS[1])
  redis.call('SET', KEYS[1], ARGV[2])
  record = ARGV[2]
end

local time = redis.call('TIME')
return { record, time[1] * 1000 + math.floor(time[2] / 1000) }
