import { createHmac } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { encodeCommand } from '../../../src/engine/resp/encoder.js'
import { streamConnector } from '../../../src/server/client.js'
import { startServer } from '../../../src/server/embedded.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { TestClock } from '../../../src/testing/test-clock.js'
import { waitFor } from '../../support/ask.js'

const HOST = '127.0.0.1'

async function start(network, port, config = {}) {
  const log = []
  const clock = new TestClock()
  const server = await startServer({
    'cluster-enabled': true,
    network,
    clock,
    log: (_, text) => log.push(text),
    ...config,
  })
  onTestFinished(() => server.kill())
  await server.listen({ hosts: [HOST], port })
  const Connector = streamConnector(() => server.openStream())
  const redis = new Redis({ Connector, password: config.requirepass, retryStrategy: null })
  const known = async () => (await redis.cluster('NODES')).trim().split('\n').length
  return { server, redis, log, clock, known }
}

function temporaryFolder() {
  const dir = mkdtempSync(join(tmpdir(), 'holdfast-cluster-'))
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }))
  return dir
}

/** A link to the bus of the node on port 7000. */
function dialBus(network) {
  const link = network.dial({ host: HOST, port: 17_000 })
  const peer = { link, heard: '' }
  const closed = new Promise((close) => link.attach({ data: (chunk) => (peer.heard += chunk), close }))
  return Object.assign(peer, { closed })
}

async function logIn(peer, password) {
  const nonce = '0'.repeat(32)
  const theirs = await waitFor('a greeting', () => /[\da-f]{32}/.exec(peer.heard)?.[0])
  const proof = createHmac('sha256', password).update(`dialler ${nonce} ${theirs}`).digest('hex')
  peer.link.write(encodeCommand(['HOLDFAST-BUS-1', nonce]) + encodeCommand([proof]))
}

describe('the cluster bus', () => {
  test.each(['', 'other'])(
    'a node with the password "%s" can neither join nor be joined',
    async (requirepass) => {
      const network = memoryNetwork()
      const [member, friend] = [
        await start(network, 7000, { requirepass: 'secret' }),
        await start(network, 7001, { requirepass: 'secret' }),
      ]
      const stranger = await start(network, 7002, { requirepass })
      await stranger.redis.cluster('MEET', HOST, 7000)
      for (const port of [7002, 7001]) await member.redis.cluster('MEET', HOST, port)
      await waitFor('the friend', async () => (await friend.known()) === 2)
      expect([await member.known(), await stranger.known()]).toEqual([2, 1])
      expect(member.log.join()).toContain('its requirepass is not the same')
    },
  )

  test('only a peer with the password can publish, and a new password ends its link', async () => {
    const network = memoryNetwork()
    const { redis } = await start(network, 7000, { requirepass: 'secret' })
    const heard = []
    await redis
      .duplicate()
      .on('message', (_, text) => heard.push(text))
      .subscribe('news')
    const peers = []
    for (const password of ['wrong', 'secret']) {
      peers.push(dialBus(network))
      await logIn(peers.at(-1), password)
      peers.at(-1).link.write(encodeCommand(['PUBLISH', 'news', password]))
    }
    await waitFor('a message', () => heard.length > 0)
    await redis.config('SET', 'requirepass', 'new')
    await Promise.all(peers.map(({ closed }) => closed))
    expect(heard).toEqual(['secret'])
    expect(peers[0].heard).not.toMatch(/[\da-f]{64}/)
  })

  test.each([
    ['a long line', false, 'x'.repeat(2000), /too long/],
    ['a large frame', false, '*1\r\n$1000000\r\n', /bulk length/],
    ['a command', false, 'PING\r\n', /no Holdfast cluster node/],
    ['a frame past proto-max-bulk-len', true, '*2\r\n$5\r\nSTATE\r\n$999999999\r\n', /bulk length/],
    ['a long message', true, encodeCommand(['STATE', ' '.repeat(600_000)]), /too long/],
    ['a message without its fields', true, encodeCommand(['STATE', '{"from":null}']), /malformed/],
  ])('%s closes the link', async (_, isLoggedIn, bytes, reason) => {
    const network = memoryNetwork()
    const { redis, log } = await start(network, 7000)
    const peer = dialBus(network)
    if (isLoggedIn) await logIn(peer, '')
    peer.link.write(bytes)
    await peer.closed
    expect(log.at(-1)).toMatch(reason)
    expect(await redis.ping()).toBe('PONG')
  })

  test('a peer that says nothing is dropped', async () => {
    const network = memoryNetwork()
    const { clock, log } = await start(network, 7000)
    const peer = dialBus(network)
    await waitFor('a greeting', () => peer.heard)
    clock.advance('11s')
    await peer.closed
    expect(log.at(-1)).toContain('did not finish the handshake')
  })

  test('a port that is taken or does not exist stops the start', async () => {
    const network = memoryNetwork()
    await start(network, 17_000)
    await expect(start(network, 7000)).rejects.toThrow('Cannot listen on 127.0.0.1:17000')
    await expect(start(network, 60_000)).rejects.toThrow('set cluster-port')
  })
})

describe('the state file', () => {
  test('brings back the nodes, roles, slots, open moves and keys', async () => {
    const network = memoryNetwork()
    const dirs = [0, 1, 2].map(temporaryFolder)
    const startAll = () => Promise.all(dirs.map((dir, at) => start(network, 7000 + at, { dir })))
    const stateOf = async ({ redis }) =>
      (await redis.cluster('NODES'))
        .replace(/ \d+ \d+(?= \d+ conn)/g, '')
        .split('\n')
        .sort()
    const nodes = await startAll()
    const ids = await Promise.all(nodes.map(({ redis }) => redis.cluster('MYID')))
    for (const [at, { redis }] of nodes.entries()) await redis.cluster('SET-CONFIG-EPOCH', at + 1)
    await nodes[0].redis.cluster('ADDSLOTSRANGE', 0, 9999)
    await nodes[1].redis.cluster('ADDSLOTSRANGE', 10_000, 16_383)
    for (const port of [7001, 7002]) await nodes[0].redis.cluster('MEET', HOST, port)
    await waitFor('gossip', () => nodes[2].redis.cluster('REPLICATE', ids[1]))
    await waitFor('service', () => nodes[0].redis.set('b', 'kept'))
    await nodes[0].redis.cluster('SETSLOT', 7, 'MIGRATING', ids[1])
    const before = await stateOf(nodes[0])
    await Promise.all(nodes.map(({ server }) => server.kill()))

    const again = await startAll()
    expect(await waitFor('service', () => again[0].redis.get('b'))).toBe('kept')
    await waitFor('the replica', async () => (await again[2].redis.role())[3] === 'connected')
    await waitFor('the same view', async () => `${await stateOf(again[0])}` === `${before}`)
  })

  test('is read with CRLF and a BOM, and refused and left alone when damaged', async () => {
    const dir = temporaryFolder()
    const path = join(dir, 'nodes.conf')
    const line = `${'a'.repeat(40)} 127.0.0.1:7000@17000 myself,master - 0 0 3 connected`
    for (const [text, reason] of [
      [`${line} 0-16383\n`, 'the "vars" line is missing'],
      [`${line} 0-16384\nvars currentEpoch 3 lastVoteEpoch 0\n`, 'line 1 is damaged'],
    ]) {
      writeFileSync(path, text)
      await expect(start(memoryNetwork(), 7000, { dir })).rejects.toThrow(`${path}: ${reason}`)
      expect(readFileSync(path, 'utf8')).toBe(text)
    }
    writeFileSync(path, `\ufeff${line} 0-16383\r\nvars currentEpoch 3 lastVoteEpoch 0\r\n`)
    const { redis } = await start(memoryNetwork(), 7000, { dir })
    expect(await redis.cluster('INFO')).toMatch(/cluster_state:ok[^]*cluster_my_epoch:3/)
  })
})

describe('membership', () => {
  test('a forgotten node stays out for a minute, and a node that is reset is alone under a new id', async () => {
    const network = memoryNetwork()
    const [a, b, c] = await Promise.all([7000, 7001, 7002].map((port) => start(network, port)))
    for (const port of [7001, 7002]) await a.redis.cluster('MEET', HOST, port)
    await waitFor('gossip', async () => (await b.known()) === 3)
    const id = await c.redis.cluster('MYID')
    await a.redis.cluster('FORGET', id)
    for (const { clock } of [a, b]) clock.advance('2s')
    await b.redis.ping()
    expect(await a.known()).toBe(2)
    for (const { clock } of [a, b]) clock.advance('1m')
    await waitFor('gossip', async () => (await a.known()) === 3)

    await c.redis.cluster('RESET', 'HARD')
    expect(await c.known()).toBe(1)
    expect(await c.redis.cluster('MYID')).not.toBe(id)
  })

  test('outside cluster mode there is no bus, no timer and no redirection', async () => {
    const network = memoryNetwork()
    const { redis, clock } = await start(network, 7000, { 'cluster-enabled': false })
    await expect(redis.cluster('INFO')).rejects.toThrow('ERR This instance has cluster support disabled')
    expect(await redis.mget('a', 'b')).toEqual([null, null])
    expect(await dialBus(network).closed).toMatchObject({ code: 'ECONNREFUSED' })
    expect(clock.pendingTimers).toBe(0)
  })
})
