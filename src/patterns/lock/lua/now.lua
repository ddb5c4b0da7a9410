-- The server's time, in milliseconds and in microseconds.
return function()
  local time = redis.call('TIME')
  local micros = time[1] * 1000000 + time[2]
  return math.floor(micros / 1000), micros
end
