-- Makes a lock's key last until `expiry`. The volatile policies evict only keys that expire, so there the key is pinned
-- instead: it gets no expiry, and `index` says when to sweep it.
return function(lock, index, expiry)
  if index then
    redis.call('PERSIST', lock)
    redis.call('ZADD', index, expiry, lock)
  else
    redis.call('PEXPIREAT', lock, expiry)
  end
end
