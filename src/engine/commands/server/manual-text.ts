/**
 * A line for each command: its name, its syntax, `#` and what it does. In the syntax `[ ]` is optional, `< >` only
 * groups, `|` parts alternatives and `...` repeats. A word in lower case stands for a value; any other is literal.
 */
export const MANUAL = `
append key value # Add to the end of a string
decr key # Subtract 1 from a counter
decrby key decrement # Subtract from a counter
get key # Read a string
getdel key # Read a string and delete it
getex key [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|PERSIST] # Read a string and change its expiry
getrange key start end # Read part of a string
getset key value # Replace a string and give the old one
incr key # Add 1 to a counter
incrby key increment # Add to a counter
incrbyfloat key increment # Add a fraction to a number
lcs key1 key2 [LEN] [IDX] [MINMATCHLEN len] [WITHMATCHLEN] # Find what two strings have in common, in order
mget key... # Read several strings
mset <key value>... # Store several strings
msetnx <key value>... # Store several strings if none of them exists
psetex key milliseconds value # Store a string for some milliseconds
set key value [NX|XX] [GET] [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL] # Store a string
setex key seconds value # Store a string for some seconds
setnx key value # Store a string if its key is free
setrange key offset value # Write over part of a string
strlen key # Count a string's bytes
substr key start end # The old name of GETRANGE

bitcount key [start end [BYTE|BIT]] # Count the bits that are 1
bitfield key [<GET encoding offset|[OVERFLOW <WRAP|SAT|FAIL>] <SET encoding offset value|INCRBY encoding offset increment>>...] # Read and change integers packed in a string
bitfield_ro key [GET encoding offset]... # Read integers packed in a string
bitop operation destkey key... # Store the AND, OR, XOR or NOT of strings
bitpos key bit [start [end [BYTE|BIT]]] # Find the first 0 or 1
getbit key offset # Read one bit
setbit key offset value # Change one bit

hdel key field... # Remove fields
hexists key field # Tell whether a field is there
hexpire key seconds [NX|XX|GT|LT] FIELDS numfields field... # Make fields expire after some seconds
hexpireat key unix-time-seconds [NX|XX|GT|LT] FIELDS numfields field... # Make fields expire at a time in seconds
hexpiretime key FIELDS numfields field... # Read when fields expire, in seconds
hget key field # Read a field
hgetall key # List a hash's fields with their values
hincrby key field increment # Add to a field's integer
hincrbyfloat key field increment # Add a fraction to a field's number
hkeys key # List a hash's fields
hlen key # Count a hash's fields
hmget key field... # Read several fields
hmset key <field value>... # The old form of HSET
hpersist key FIELDS numfields field... # Remove the expiry of fields
hpexpire key milliseconds [NX|XX|GT|LT] FIELDS numfields field... # Make fields expire after some milliseconds
hpexpireat key unix-time-milliseconds [NX|XX|GT|LT] FIELDS numfields field... # Make fields expire at a time in milliseconds
hpexpiretime key FIELDS numfields field... # Read when fields expire, in milliseconds
hpttl key FIELDS numfields field... # Read the milliseconds that fields have left
hrandfield key [count [WITHVALUES]] # Draw fields at random
hscan key cursor [MATCH pattern] [COUNT count] # Walk a hash in steps
hset key <field value>... # Store fields
hsetnx key field value # Store a field if it is new
hstrlen key field # Count the bytes of a field's value
httl key FIELDS numfields field... # Read the seconds that fields have left
hvals key # List a hash's values

blmove source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout # LMOVE, waiting for an item
blmpop timeout numkeys key... <LEFT|RIGHT> [COUNT count] # LMPOP, waiting for an item
blpop key... timeout # Take a first item, waiting for one
brpop key... timeout # Take a last item, waiting for one
brpoplpush source destination timeout # RPOPLPUSH, waiting for an item
lindex key index # Read the item at a position
linsert key <BEFORE|AFTER> pivot element # Put an item next to another
llen key # Count a list's items
lmove source destination <LEFT|RIGHT> <LEFT|RIGHT> # Move an item from one list's end to another's
lmpop numkeys key... <LEFT|RIGHT> [COUNT count] # Take items from the first list that has any
lpop key [count] # Take the first items
lpos key element [RANK rank] [COUNT num-matches] [MAXLEN len] # Find an item's positions
lpush key element... # Add items at the front
lpushx key element... # LPUSH, if the list exists
lrange key start stop # Read part of a list
lrem key count element # Remove the items that equal one
lset key index element # Replace the item at a position
ltrim key start stop # Keep only part of a list
rpop key [count] # Take the last items
rpoplpush source destination # Move a list's last item to the front of another
rpush key element... # Add items at the back
rpushx key element... # RPUSH, if the list exists

sadd key member... # Add members
scard key # Count a set's members
sdiff key... # List the members that only the first set has
sdiffstore destination key... # Store SDIFF's result
sinter key... # List the members that every set has
sintercard numkeys key... [LIMIT limit] # Count the members that every set has
sinterstore destination key... # Store SINTER's result
sismember key member # Tell whether a member is there
smembers key # List a set
smismember key member... # SISMEMBER for several members
smove source destination member # Move a member to another set
spop key [count] # Take members at random
srandmember key [count] # Draw members at random
srem key member... # Remove members
sscan key cursor [MATCH pattern] [COUNT count] # Walk a set in steps
sunion key... # List the members that any set has
sunionstore destination key... # Store SUNION's result

bzmpop timeout numkeys key... <MIN|MAX> [COUNT count] # ZMPOP, waiting for a member
bzpopmax key... timeout # Take the highest member, waiting for one
bzpopmin key... timeout # Take the lowest member, waiting for one
zadd key [NX|XX] [GT|LT] [CH] [INCR] <score member>... # Add members or change their scores
zcard key # Count a sorted set's members
zcount key min max # Count the members between two scores
zdiff numkeys key... [WITHSCORES] # List the members that only the first key has
zdiffstore destination numkeys key... # Store ZDIFF's result
zincrby key increment member # Add to a member's score
zinter numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>] [WITHSCORES] # List the members that every key has
zintercard numkeys key... [LIMIT limit] # Count the members that every key has
zinterstore destination numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>] # Store ZINTER's result
zlexcount key min max # Count the members between two names
zmpop numkeys key... <MIN|MAX> [COUNT count] # Take members from the first sorted set that has any
zmscore key member... # Read several scores
zpopmax key [count] # Take the highest members
zpopmin key [count] # Take the lowest members
zrandmember key [count [WITHSCORES]] # Draw members at random
zrange key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES] # List members by rank, score or name
zrangebylex key min max [LIMIT offset count] # List the members between two names
zrangebyscore key min max [WITHSCORES] [LIMIT offset count] # List the members between two scores
zrangestore dst src min max [BYSCORE|BYLEX] [REV] [LIMIT offset count] # Store ZRANGE's result
zrank key member [WITHSCORE] # Read a member's rank from the lowest
zrem key member... # Remove members
zremrangebylex key min max # Remove the members between two names
zremrangebyrank key start stop # Remove the members between two ranks
zremrangebyscore key min max # Remove the members between two scores
zrevrange key start stop [WITHSCORES] # List members by rank, highest first
zrevrangebylex key max min [LIMIT offset count] # ZRANGEBYLEX, backwards
zrevrangebyscore key max min [WITHSCORES] [LIMIT offset count] # ZRANGEBYSCORE, backwards
zrevrank key member [WITHSCORE] # Read a member's rank from the highest
zscan key cursor [MATCH pattern] [COUNT count] # Walk a sorted set in steps
zscore key member # Read a member's score
zunion numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>] [WITHSCORES] # List the members that any key has
zunionstore destination numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>] # Store ZUNION's result

pfadd key [element...] # Add elements to a HyperLogLog
pfcount key... # Estimate how many distinct elements were added
pfdebug subcommand key # Look into a HyperLogLog: ENCODING, DECODE, GETREG or TODENSE
pfmerge destkey sourcekey... # Store the union of HyperLogLogs
pfselftest # Check the encodings and the accuracy of HyperLogLog

geoadd key [NX|XX] [CH] <longitude latitude member>... # Store positions in a sorted set
geodist key member1 member2 [M|KM|FT|MI] # Measure the distance between two members
geohash key member... # Read positions as geohashes
geopos key member... # Read positions as longitude and latitude
georadius key longitude latitude radius <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] [STORE key] [STOREDIST key] # Find or store the members around a position
georadius_ro key longitude latitude radius <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] # Find the members around a position
georadiusbymember key member radius <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] [STORE key] [STOREDIST key] # Find or store the members around a member
georadiusbymember_ro key member radius <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] # Find the members around a member
geosearch key <FROMMEMBER member|FROMLONLAT longitude latitude> <BYRADIUS radius <M|KM|FT|MI>|BYBOX width height <M|KM|FT|MI>> [ASC|DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH] # Find the members in a circle or a box
geosearchstore destination source <FROMMEMBER member|FROMLONLAT longitude latitude> <BYRADIUS radius <M|KM|FT|MI>|BYBOX width height <M|KM|FT|MI>> [ASC|DESC] [COUNT count [ANY]] [STOREDIST] # Store GEOSEARCH's result

xack key group id... # Confirm pending entries
xadd key [NOMKSTREAM] [<MAXLEN|MINID> [=|~] threshold [LIMIT count]] <*|id> <field value>... # Add an entry
xautoclaim key group consumer min-idle-time start [COUNT count] [JUSTID] # Take over entries that have been pending too long
xclaim key group consumer min-idle-time id... [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id] # Take over the given pending entries
xdel key id... # Remove entries
xgroup # Manage consumer groups
xgroup|create key groupname <id|$> [MKSTREAM] [ENTRIESREAD entries_read] # Make a group
xgroup|createconsumer key groupname consumername # Add a consumer to a group
xgroup|delconsumer key groupname consumername # Remove a consumer and what is pending for it
xgroup|destroy key groupname # Remove a group
xgroup|setid key groupname <id|$> [ENTRIESREAD entries_read] # Move a group's position
xinfo # Inspect streams
xinfo|consumers key groupname # Describe a group's consumers
xinfo|groups key # Describe a stream's groups
xinfo|stream key [FULL [COUNT count]] # Describe a stream
xlen key # Count a stream's entries
xpending key group [[IDLE min-idle-time] start end count [consumer]] # List entries that were delivered and not confirmed
xrange key start end [COUNT count] # List the entries between two ids
xread [COUNT count] [BLOCK milliseconds] STREAMS key... id... # Read the entries after an id, or wait for some
xreadgroup GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key... id... # Read entries as a group's consumer
xrevrange key end start [COUNT count] # XRANGE, backwards
xsetid key last-id [ENTRIESADDED entries_added] [MAXDELETEDID max_deleted_entry_id] # Change a stream's last id
xtrim key <MAXLEN|MINID> [=|~] threshold [LIMIT count] # Drop the oldest entries

copy source destination [DB destination-db] [REPLACE] # Store a key's value under another key too
del key... # Remove keys
dump key # Serialize a value for RESTORE
exists key... # Count how many of some keys are there
expire key seconds [NX|XX|GT|LT] # Let a key end after some seconds
expireat key unix-time-seconds [NX|XX|GT|LT] # Let a key end at a Unix time
expiretime key # Read the Unix time at which a key ends
keys pattern # List the keys that match
migrate host port <key|""> destination-db timeout [COPY] [REPLACE] [[AUTH password]|[AUTH2 username password]] [KEYS key...] # Send keys to another server
move key db # Put a key into another database
object # Inspect keys
object|encoding key # Name the form that Redis would store a value in
object|freq key # Read a key's counter of uses
object|idletime key # Read the seconds since a key's last use
object|refcount key # Count the references that Redis would hold to a value
persist key # Let a key stay
pexpire key milliseconds [NX|XX|GT|LT] # EXPIRE in milliseconds
pexpireat key unix-time-milliseconds [NX|XX|GT|LT] # EXPIREAT in milliseconds
pexpiretime key # EXPIRETIME in milliseconds
pttl key # TTL in milliseconds
randomkey # Draw a key at random
rename key newkey # Give a key another name
renamenx key newkey # RENAME, if the name is free
restore key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency] # Store a value that DUMP gave
restore-asking key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency] # RESTORE, into a slot that is being imported
scan cursor [MATCH pattern] [COUNT count] [TYPE type] # Walk the keys in steps
sort key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA] [STORE destination] # Order a collection's items, and list or store them
sort_ro key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA] # SORT without STORE
touch key... # Mark keys as used
ttl key # Read the seconds that a key has left
type key # Name a key's type
unlink key... # The same as DEL
wait numreplicas timeout # Wait until replicas have the writes so far
waitaof numlocal numreplicas timeout # Wait until the writes so far are synced to the log, here and on replicas

discard # Drop the queued commands
exec # Run the queued commands as one
multi # Begin to queue commands
unwatch # Undo WATCH
watch key... # Make EXEC fail if these keys change

psubscribe pattern... # Listen to the channels that match
publish channel message # Send a message to a channel's subscribers
pubsub # Inspect subscriptions
pubsub|channels [pattern] # List the channels that have a subscriber
pubsub|numpat # Count the patterns that have a subscriber
pubsub|numsub [channel...] # Count the subscribers of channels
pubsub|shardchannels [pattern] # List the shard channels that have a subscriber
pubsub|shardnumsub [shardchannel...] # Count the subscribers of shard channels
punsubscribe [pattern...] # Undo PSUBSCRIBE
spublish shardchannel message # PUBLISH within a shard
ssubscribe shardchannel... # SUBSCRIBE within a shard
subscribe channel... # Listen to channels
sunsubscribe [shardchannel...] # Undo SSUBSCRIBE
unsubscribe [channel...] # Undo SUBSCRIBE

eval script numkeys [key...] [arg...] # Run a Lua script
eval_ro script numkeys [key...] [arg...] # EVAL, for a script that only reads
evalsha sha1 numkeys [key...] [arg...] # Run a script that was loaded
evalsha_ro sha1 numkeys [key...] [arg...] # EVALSHA, for a script that only reads
fcall function numkeys [key...] [arg...] # Call a function
fcall_ro function numkeys [key...] [arg...] # FCALL, for a function that only reads
function # Manage the libraries of functions
function|delete library-name # Remove a library
function|dump # Serialize all libraries
function|flush [ASYNC|SYNC] # Remove all libraries
function|kill # Find no function running
function|list [LIBRARYNAME library-name-pattern] [WITHCODE] # Describe the libraries
function|load [REPLACE] function-code # Add a library
function|restore serialized-value [FLUSH|APPEND|REPLACE] # Add the libraries of a dump
function|stats # Count the libraries and functions
script # Manage the loaded scripts
script|debug <YES|SYNC|NO> # Confirm that debugging is off
script|exists sha1... # Tell which scripts are loaded
script|flush [ASYNC|SYNC] # Forget all scripts
script|kill # Find no script running
script|load script # Keep a script for EVALSHA

auth [username] password # Give the password
client # Manage connections
client|caching <YES|NO> # Make the next command an exception to OPTIN or OPTOUT
client|getname # Read this connection's name
client|getredir # Say which connection gets this one's invalidations
client|id # Read this connection's id
client|info # Describe this connection
client|kill <ip:port|<[ID client-id]|[TYPE <NORMAL|MASTER|SLAVE|REPLICA|PUBSUB>]|[USER username]|[ADDR ip:port]|[LADDR ip:port]|[SKIPME yes/no]>...> # Close the connections that match
client|list [TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID client-id...] # Describe each connection
client|no-evict <ON|OFF> # Mark this connection as not to be evicted
client|pause timeout [WRITE|ALL] # Hold back commands for a time
client|reply <ON|OFF|SKIP> # Choose whether this connection gets replies
client|setinfo <LIB-NAME libname|LIB-VER libver> # Name this connection's client library
client|setname connection-name # Name this connection
client|tracking <ON|OFF> [REDIRECT client-id] [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP] # Be told when cached keys change
client|trackinginfo # Say how this connection tracks keys
client|unblock client-id [TIMEOUT|ERROR] # End another connection's wait
client|unpause # Undo CLIENT PAUSE
echo message # Answer with the message
hello [protover [AUTH username password] [SETNAME clientname]] # Choose the protocol, and describe the server
ping [message] # Check the connection
quit # End the connection
reset # Put the connection back to how it began
select index # Choose the database

acl # Manage users
acl|cat [categoryname] # Name the categories, or the commands in one
acl|deluser username... # Remove users
acl|dryrun username command [arg...] # Say whether a user may make a request
acl|genpass [bits] # Make a random password
acl|getuser username # Read a user's rules
acl|list # Give the rules of every user
acl|load # Replace all users with those of the ACL file
acl|log [count|RESET] # List the latest refusals, or forget them
acl|save # Write the users to the ACL file
acl|setuser username [rule...] # Add a user or change one
acl|users # Name the users
acl|whoami # Name this connection's user
bgrewriteaof # Begin to compact the log
bgsave [SCHEDULE] # Begin to write a snapshot
command # Describe every command
command|count # Count the commands
command|docs [command-name...] # Give the summary and the syntax of commands
command|getkeys # Pick out a request's keys
command|getkeysandflags # Pick out a request's keys, and what it does to each
command|info [command-name...] # Give the arity, flags and keys of commands
command|list [FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>] # Name the commands
config # Manage the settings
config|get parameter... # Read the settings that match
config|resetstat # Clear the counters that INFO reports
config|rewrite # Write the settings to the config file
config|set <parameter value>... # Change settings, all or none
dbsize # Count this database's keys
debug # Tools for tests
flushall [ASYNC|SYNC] # Empty every database
flushdb [ASYNC|SYNC] # Empty this database
info [section...] # Report the server's state and counters
lastsave # Read the Unix time of the last snapshot
latency # Inspect how long commands take
latency|doctor # Sum up the spikes
latency|graph event # Draw an event's spikes
latency|histogram [command...] # Show how the times of commands are spread
latency|history event # List an event's spikes
latency|latest # Give each event's last spike and its worst
latency|reset [event...] # Forget spikes
lolwut [VERSION version] # Name the version of Redis that this server follows
memory # Inspect the use of memory
memory|doctor # Say how near the data is to its limit
memory|malloc-stats # Give the figures of V8's heap
memory|purge # Succeed, and do nothing
memory|stats # Estimate the memory of all data
memory|usage key [SAMPLES count] # Estimate the memory of one key
module # Modules are not supported
module|list # Give an empty list
monitor # Show each command as it runs
psync replicationid offset # Ask for the replication stream from an offset
replconf # Tell the primary about this replica
replicaof <host port|NO ONE> # Follow a primary, or become one
role # Describe this server's part in replication
save # Write a snapshot, and wait for it
shutdown [NOSAVE|SAVE] [NOW] [FORCE] [ABORT] # Stop the server
slaveof <host port|NO ONE> # The old name of REPLICAOF
slowlog # Inspect slow commands
slowlog|get [count] # List the latest slow commands
slowlog|len # Count the slow commands that are kept
slowlog|reset # Forget the slow commands
swapdb index1 index2 # Exchange the contents of two databases
sync # Ask for a snapshot and the replication stream
time # Read the server's clock

asking # Let the next command use a slot that is being imported
cluster # Manage the cluster
cluster|addslots slot... # Take on slots
cluster|addslotsrange <start-slot end-slot>... # Take on ranges of slots
cluster|bumpepoch # Take the highest epoch
cluster|count-failure-reports node-id # Count the nodes that suspect a node
cluster|countkeysinslot slot # Count a slot's keys on this node
cluster|delslots slot... # Forget who serves slots
cluster|delslotsrange <start-slot end-slot>... # Forget who serves ranges of slots
cluster|failover [FORCE|TAKEOVER] # Take over from this replica's primary
cluster|flushslots # Give up every slot
cluster|forget node-id # Drop a node from this one's view
cluster|getkeysinslot slot count # List a slot's keys on this node
cluster|info # Sum up the cluster's state
cluster|keyslot key # Compute a key's slot
cluster|links # Describe the connections of the bus
cluster|meet ip port [cluster_bus_port] # Join with another node
cluster|myid # Read this node's id
cluster|nodes # Describe each node
cluster|replicas node-id # Describe a primary's replicas
cluster|replicate node-id # Become a primary's replica
cluster|reset [HARD|SOFT] # Leave the cluster
cluster|saveconfig # Write the cluster's state file
cluster|set-config-epoch config-epoch # Give a new node its epoch
cluster|setslot slot <IMPORTING node-id|MIGRATING node-id|NODE node-id|STABLE> # Take a step in moving a slot
cluster|shards # List each shard with its slots and nodes
cluster|slaves node-id # The old name of CLUSTER REPLICAS
cluster|slots # List each range of slots with its nodes
readonly # Let this connection read from a replica
readwrite # Undo READONLY
`
