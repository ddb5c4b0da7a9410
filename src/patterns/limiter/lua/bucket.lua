-- The token bucket. It counts the tokens that are `used`, not those that are left, so that a larger limit is no fresh
-- start. Each microsecond earns it `limit` credits, and `per` credits buy a token back. Its debt is the credits that it
-- lacks to be full. Every number is whole, so nothing is rounded below 2^53 credits.

-- Gives `used` and `credit` after so many microseconds.
return function(used, credit, elapsed, limit, per)
  credit = credit + elapsed * limit
  local tokens = math.floor(credit / per)
  if tokens >= used then return 0, 0 end
  -- Rounding can put the remainder out of its range.
  return used - tokens, math.max(0, math.min(credit - tokens * per, per - 1))
end
