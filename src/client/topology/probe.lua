-- Finds out what the server lets a script do. It changes nothing.
-- KEYS: none to two keys that never exist. Two lie in different slots, which a proxy over shards refuses.
-- ARGV: a channel that nobody listens to.
-- Replies: the errors of TIME, of a SET that needs Redis 6.2, and of PUBLISH, each '' if there was none.

local function error_of(...)
  local reply = redis.pcall(...)
  return type(reply) == 'table' and reply.err or ''
end

return {
  error_of('TIME'),
  KEYS[1] and error_of('SET', KEYS[1], '', 'XX', 'GET') or '',
  error_of('PUBLISH', ARGV[1], ''),
}
