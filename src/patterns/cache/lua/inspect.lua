-- Reads all that there is of one key, and changes nothing.
-- KEYS: the value key, its state, and the stamp that the key's versions share.
-- Replies: the time in ms, the value key's text ('' for none), the state's fields, and 1 if that stamp exists.

local state = require('./state.lua')
local text = redis.call('MGET', KEYS[1])[1] or ''
return { state.now(), text, redis.call('HGETALL', KEYS[2]), redis.call('EXISTS', KEYS[3]) }
