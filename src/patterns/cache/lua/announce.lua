-- Tells the local tiers something, if this user may publish.
-- KEYS: any key, by which a cluster picks a node.
-- ARGV: the channel of changes, and the message.
-- Replies: nothing.

redis.pcall('PUBLISH', ARGV[1], ARGV[2])
