-- The token bucket. It counts the tokens that are `used`, not those that are left, so that a larger limit is no fresh
-- start. Each microsecond earns it `limit` credits, and `per` credits buy a token back. Every number is whole, so
-- nothing is gained or lost by rounding.

return {
  -- Gives `used` and `credit` after so many microseconds.
  refill = function(used, credit, elapsed, limit, per)
    credit = credit + elapsed * limit
    local tokens = math.floor(credit / per)
    if tokens >= used then return 0, 0 end
    return used - tokens, credit - tokens * per
  end,

  -- The microseconds until so many tokens have come back.
  time_for = function(tokens, credit, limit, per)
    return math.ceil((tokens * per - credit) / limit)
  end,
}
