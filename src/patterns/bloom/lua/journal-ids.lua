-- KEYS: journals.
-- Replies: the id of each, or '' for one that is missing.

local ids = {}
for index, key in ipairs(KEYS) do ids[index] = redis.call('HGET', key, 'id') or '' end
return ids
