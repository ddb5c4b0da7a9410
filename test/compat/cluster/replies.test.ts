import { createConnection } from 'node:net'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { encodeCommand, encodeReply } from '../../../src/engine/resp/encoder.js'
import { ReplyParser } from '../../../src/engine/resp/reply-parser.js'
import { splitArguments } from '../../../src/engine/resp/split-arguments.js'
import { startCluster } from '../../../src/testing/index.js'
import { waitFor } from '../../support/ask.js'
import { has } from '../../support/programs.js'
import { startCluster as startRealCluster } from '../../support/redis-cluster.js'

function open({ host, port }) {
  const socket = createConnection({ host, port, noDelay: true })
  const parser = new ReplyParser()
  socket.on('data', (chunk) => parser.push(chunk))
  async function read() {
    for (let reply; ; await new Promise((resolve) => socket.once('data', resolve))) {
      if ((reply = parser.next()) !== undefined) return encodeReply(reply, 2)
    }
  }
  return { socket, read, send: (argv) => socket.write(encodeCommand(argv), 'latin1') }
}

/**
 * Runs lines such as `0 GET k` on node 0. `0a` is a second connection to it, `&` before a command does not wait for the
 * reply, and `<` reads one. `ID2` and `PORT2` stand for those of node 2, in replies too.
 */
async function transcript({ nodes }, script) {
  const connections = new Map()
  const replies = []
  const lines = script.trim().split(/\n\s*/)
  const values = { ID: nodes.map(({ id }) => id), PORT: nodes.map(({ port }) => String(port)) }
  for (const line of lines) {
    const [name, ...argv] = splitArguments(line.replace(/(ID|PORT)(\d)/g, (_, kind, at) => values[kind][at]))
    if (!connections.has(name)) connections.set(name, open(nodes[name[0]]))
    const connection = connections.get(name)
    if (argv[0] !== '<') connection.send(argv[0] === '&' ? argv.slice(1) : argv)
    if (argv[0] === '&') continue
    const reply = (await connection.read()).replace(/\b([\da-f]{40}|\d{5})\b/g, (word) => {
      const kind = word.length === 40 ? 'ID' : 'PORT'
      return values[kind].includes(word) ? kind + values[kind].indexOf(word) : word
    })
    replies.push(`${line} => ${reply}`)
  }
  for (const { socket } of connections.values()) socket.destroy()
  return replies
}

// Keys b (slot 3300) and f (3168) are on node 0, c (7365) on node 1, and a (15495) on node 2. Node 3 copies node 0.
const SCRIPTS = {
  redirections: `
    0 GET a
    0 MGET b f
    0 MGET a b
    0 MSET {b}1 x {b}2 y
    0 DEL {b}1 {b}2
    0 SELECT 1
    0 REPLICAOF NO ONE
    0 SPUBLISH a m
    0 SSUBSCRIBE b f
    3 GET b
    3 SPUBLISH b m
    3 READONLY
    3 GET b
    3 SET b 1
    3 GET a
    3 EVAL "return redis.call('GET', KEYS[1])" 1 b
    3 EVAL "return redis.call('SET', KEYS[1], 1)" 1 b
    3 EVAL "#!lua\\nreturn 1" 1 b
    3 FLUSHALL
    3 READWRITE
    3 GET b`,
  transactions: `
    0 MULTI
    0 GET b
    0 GET f
    0 EXEC
    0 EXEC
    0 MULTI
    0 GET a
    0 EXEC
    0 MULTI
    0 INCR {b}n
    0 DEL {b}n
    0 EXEC
    0 WATCH a
    3 READONLY
    3 MULTI
    3 GET b
    3 EXEC`,
  scripts: `
    0 EVAL "return 1" 1 a
    0 EVAL "return 1" 2 b f
    0 EVAL "return redis.call('GET', 'a')" 0
    0 EVAL "return redis.pcall('MGET', 'b', 'f')" 0
    0 EVAL "redis.call('GET', 'b') return redis.call('GET', 'f')" 0
    0 EVAL "#!lua\\nredis.call('GET', 'b') return redis.call('GET', 'f')" 0
    0 EVAL "#!lua\\nreturn redis.call('GET', 'f')" 1 b
    0 EVAL "#!lua flags=allow-cross-slot-keys\\nreturn redis.call('GET', 'f')" 1 b
    0 EVAL "#!lua flags=no-cluster\\nreturn 1" 0`,
  'bad arguments': `
    0 CLUSTER KEYSLOT x{b}y
    0 CLUSTER MYID
    0 CLUSTER ADDSLOTS 1
    0 CLUSTER ADDSLOTS 1 x
    0 CLUSTER ADDSLOTSRANGE 1 2 3
    0 CLUSTER ADDSLOTSRANGE 2 1
    0 CLUSTER DELSLOTS 1 1
    0 CLUSTER COUNTKEYSINSLOT 16384
    0 CLUSTER GETKEYSINSLOT 1 -1
    0 CLUSTER SETSLOT 1 x
    0 CLUSTER SETSLOT 1 STABLE x
    0 CLUSTER SETSLOT 1 IMPORTING ID1
    0 CLUSTER SETSLOT 9000 MIGRATING ID1
    0 CLUSTER SETSLOT 1 MIGRATING ID4
    0 CLUSTER SETSLOT 1 MIGRATING x
    0 CLUSTER SETSLOT 1 NODE x
    3 CLUSTER SETSLOT 1 STABLE
    0 CLUSTER MEET x 1
    0 CLUSTER MEET 127.0.0.1 x
    0 CLUSTER MEET 127.0.0.1 x y z
    0 CLUSTER FORGET ID0
    3 CLUSTER FORGET ID0
    0 CLUSTER REPLICATE ID0
    0 CLUSTER REPLICATE ID1
    0 CLUSTER REPLICATE ID4
    0 CLUSTER REPLICAS ID4
    0 CLUSTER FAILOVER
    0 CLUSTER FAILOVER x
    0 CLUSTER RESET x
    0 CLUSTER SET-CONFIG-EPOCH 1
    0 CLUSTER COUNT-FAILURE-REPORTS ID1
    0 CLUSTER SAVECONFIG
    0 MIGRATE 127.0.0.1 PORT1 b 0 1000 KEYS b
    0 MIGRATE 127.0.0.1 PORT1 b 0 1000 AUTH
    0 MIGRATE 127.0.0.1 PORT1 b 0 1000`,
  'a slot that moves': `
    0 MSET {j}1 x {j}2 y
    0a & BLPOP {j}list 0
    0b SSUBSCRIBE {j}news
    0 MIGRATE 127.0.0.1 PORT1 {j}1 0 5000
    1 CLUSTER SETSLOT 3564 IMPORTING ID0
    0 CLUSTER SETSLOT 3564 MIGRATING ID1
    0 CLUSTER COUNTKEYSINSLOT 3564
    0 MIGRATE 127.0.0.1 PORT1 {j}1 0 5000
    0 CLUSTER GETKEYSINSLOT 3564 10
    0 GET {j}1
    0 GET {j}2
    0 MGET {j}1 {j}2
    0 MGET {j}1 {j}3
    0 EVAL "return redis.call('GET', '{j}1')" 1 {j}2
    0 SPUBLISH {j}other m
    1 GET {j}1
    1 ASKING
    1 GET {j}1
    1 GET {j}1
    1 ASKING
    1 MGET {j}1 {j}2
    1 ASKING
    1 MGET {j}2 {j}2
    1 ASKING
    1 EVAL "return redis.call('GET', KEYS[1])" 1 {j}1
    1 ASKING
    1 MULTI
    1 GET {j}1
    1 GET {j}1
    1 EXEC
    0c MULTI
    0c GET {j}2
    0 CLUSTER SETSLOT 3564 NODE ID1
    0 MIGRATE 127.0.0.1 PORT1 "" 0 5000 COPY KEYS {j}2 {j}3
    0 MIGRATE 127.0.0.1 PORT1 "" 0 5000 KEYS {j}2
    0 MIGRATE 127.0.0.1 PORT1 "" 0 5000 REPLACE KEYS {j}2
    0c EXEC
    1 CLUSTER SETSLOT 3564 NODE ID1
    0 CLUSTER SETSLOT 3564 NODE ID1
    0a <
    0 GET {j}1
    1 MGET {j}1 {j}2`,
  'a slot that nobody serves': `
    2 CLUSTER DELSLOTS 16383
    2 CLUSTER DELSLOTS 16383
    2 CONFIG SET cluster-allow-reads-when-down yes
    2 GET a
    2 SET a 1
    2 EVAL "return redis.call('SET', 'a', 1)" 0
    2 CONFIG SET cluster-allow-reads-when-down no
    2 GET a
    2 EVAL "return redis.call('GET', 'a')" 0
    2 SPUBLISH a m
    2 GET hia
    2 CLUSTER ADDSLOTS 16383`,
}

describe.runIf(has('redis-server'))('a cluster answers as one of Redis does', { timeout: 30_000 }, () => {
  let ours, theirs
  beforeAll(async () => {
    theirs = await startRealCluster()
    ours = await startCluster({ config: { 'cluster-node-timeout': 60_000 } })
  }, 60_000)
  afterAll(() => Promise.all([ours?.close(), theirs?.stop()]))

  test('the maps of the cluster', async () => {
    // Redis leaves a replica out of CLUSTER SLOTS until it has heard of an offset above 0.
    const slots = await transcript(ours, '0 CLUSTER SLOTS')
    await transcript(theirs, '0 SET b 1\n0 DEL b\n1 SET c 1\n1 DEL c\n2 SET a 1\n2 DEL a')
    await waitFor(
      'the same slots',
      async () => (await transcript(theirs, '0 CLUSTER SLOTS'))[0] === slots[0],
      15_000,
    )

    const lines = async (cluster) =>
      (await transcript(cluster, '0 CLUSTER NODES'))[0]
        .match(/^ID.*/gm)
        .map((line) => line.replace(/@\d+| \d+ \d+(?= \d+ conn)/g, ''))
        .sort()
    expect(await lines(ours)).toEqual(await lines(theirs))
  })

  test.each(Object.entries(SCRIPTS))('%s', async (_, script) => {
    expect(await transcript(ours, script)).toEqual(await transcript(theirs, script))
  })
})
