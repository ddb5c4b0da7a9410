-- Issues a token, as a number and as text: the server's time in microseconds, or the last token plus one if that is
-- higher. The fence keeps it until the clock is a minute past it, which covers a clock that steps back by less.
return function(fence, index, micros, micros_text, is_vote)
  local token, text = micros, micros_text
  local last = tonumber(redis.call('SET', fence, text, 'PX', '60000', 'GET'))
  -- A fence can be evicted, so the index keeps the highest token of all its locks, under the empty name.
  last = last or index and tonumber(redis.call('ZSCORE', index, '')) or 0
  -- Within 50 ms RedLock's nodes only count on. They then agree, which spares the round that stores the highest token.
  if last >= micros - (is_vote and 50000 or 0) then
    token, text = last + 1, string.format('%d', last + 1)
    redis.call('SET', fence, text, 'PXAT', string.format('%d', math.floor(last / 1000) + 60000))
  end
  if index then redis.call('ZADD', index, 'GT', text, '') end
  return token, text
end
