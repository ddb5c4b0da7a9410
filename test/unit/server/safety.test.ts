import { once } from 'node:events'
import { connect } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { MemoryLink } from '../../../src/server/network/memory-link.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { LinkStream } from '../../../src/server/network/link-stream.js'
import { waitFor } from '../../support/ask.js'

async function open(config = {}) {
  const engine = await createEngine(config)
  onTestFinished(() => engine.close())
  return engine
}

/** Sends `bytes` over TCP, and gives all that comes back until the server closes. */
async function exchange({ host, port }, bytes) {
  const socket = connect({ host, port }).on('error', () => {})
  let received = ''
  socket.on('data', (chunk) => (received += chunk)).write(bytes)
  await new Promise((resolve) => socket.on('close', resolve))
  return received
}

test.each(['0.0.0.0', '*', '::', '192.0.2.1'])('%s needs a password or protected-mode no', async (host) => {
  const listen = async (config) => (await open({ network: memoryNetwork(), ...config })).listen({ host })
  await expect(listen({})).rejects.toMatchObject({ code: 'MISCONFIGURED' })
  expect((await listen({ requirepass: 'secret' })).port).toBeGreaterThan(0)
  expect((await listen({ 'protected-mode': false })).port).toBeGreaterThan(0)
})

test('once the password is removed, clients from other machines are denied', async () => {
  let accept
  const network = { listen: async (address, handler) => ((accept = handler), { ...address, close() {} }) }
  const engine = await open({ network, requirepass: 'secret' })
  await engine.listen({ host: '0.0.0.0' })
  await engine.client().config('SET', 'requirepass', '')
  const pingFrom = async (host) => {
    const [near, far] = MemoryLink.pair({ host, port: 1 }, { host: '192.0.2.9', port: 2 })
    accept(far)
    near.write('PING\r\n')
    return String(await once(new LinkStream(near), 'data'))
  }
  expect(await pingFrom('192.0.2.1')).toMatch(/^-DENIED/)
  expect(await pingFrom('::ffff:127.0.0.1')).toBe('+PONG\r\n')
})

test.each(['dir', 'dbfilename', 'appendfilename', 'appenddirname', 'logfile', 'pidfile', 'unixsocket'])(
  'CONFIG SET cannot change %s',
  async (name) => {
    await expect((await open()).client().config('SET', name, 'other')).rejects.toThrow("can't set")
  },
)

test.each([
  'POST / HTTP/1.1\r\nHost: example.test\r\n\r\nSET planted 1\r\n',
  '\r\nPUT / HTTP/1.1\r\nHost: example.test\r\n\r\nSET planted 1\r\n',
  'UNLINK /page HTTP/1.1\r\nHost: example.test\r\n\r\n',
  'GET / HTTP/1.0\r\n\r\nSET planted 1\r\nQUIT\r\n',
])('HTTP is dropped before any command runs (%#)', async (request) => {
  const engine = await open()
  const redis = engine.client()
  await redis.set('/page', 1)
  await exchange(await engine.listen(), request)
  expect(await redis.keys('*')).toEqual(['/page'])
})

test.each([
  [{}, '*1\r\n$536870913\r\n', 'invalid bulk length'],
  [{}, '*99999999999\r\n', 'invalid multibulk length'],
  [{}, 'x'.repeat(70_000), 'too big inline request'],
  [{ requirepass: 'secret' }, '*11\r\n', 'unauthenticated multibulk length'],
  [{ requirepass: 'secret' }, '*1\r\n$16385\r\n', 'unauthenticated bulk length'],
])('input past a limit gets an error and a close (%#)', async (config, bytes, reason) => {
  expect(await exchange(await (await open(config)).listen(), bytes)).toBe(
    `-ERR Protocol error: ${reason}\r\n`,
  )
})

test('a client past maxclients is told so', async () => {
  const engine = await open({ maxclients: 1 })
  await engine.client().ping()
  expect(await exchange(await engine.listen(), '')).toBe('-ERR max number of clients reached\r\n')
})

test('a client that does not read has its commands wait, and gets every reply when it does', async () => {
  const engine = await open()
  const redis = engine.client()
  await redis.set('big', 'x'.repeat(1e6))
  const socket = connect(await engine.listen()).pause()
  socket.write(`${'GET big\r\nINCR served\r\n'.repeat(100)}QUIT\r\n`)
  expect(Number(await waitFor('the first commands', () => redis.get('served')))).toBeLessThan(60)
  let received = 0
  for await (const chunk of socket) received += chunk.length
  expect(received).toBeGreaterThan(100e6)
  expect(await redis.get('served')).toBe('100')
})

test('a subscriber that does not read is closed at its output limit', async () => {
  const engine = await open({ 'client-output-buffer-limit': 'pubsub 1mb 0 0' })
  const redis = engine.client()
  const socket = connect(await engine.listen()).on('error', () => {})
  onTestFinished(() => void socket.destroy())
  socket.pause().write('SUBSCRIBE news\r\n')
  await waitFor('the subscription', () => redis.publish('news', ''))
  let published = 0
  while (published < 1000 && (await redis.publish('news', 'x'.repeat(100_000))) === 1) published++
  expect(published).toBeLessThan(1000)
})
