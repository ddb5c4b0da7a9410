import { once } from 'node:events'
import { createConnection } from 'node:net'
import { Redis } from 'ioredis'
import { createClient } from 'redis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { startProxy } from '../../../src/testing/proxy.js'
import { ask } from '../../support/ask.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'

test('a proxy needs a host and a port', async () => {
  await expect(startProxy({ host: '127.0.0.1' })).rejects.toThrow(/^port must be/)
  await expect(startProxy()).rejects.toThrow(/^host must be/)
})

describe.runIf(has('redis-server'))('in front of Redis', () => {
  let server
  beforeAll(async () => void (server = await startRedis()))
  afterAll(() => server.stop())

  async function setUp() {
    const proxy = await startProxy(server)
    const redis = new Redis(proxy.url, { maxRetriesPerRequest: 0, retryStrategy: () => 5 })
    redis.on('error', () => {})
    onTestFinished(async () => {
      redis.disconnect()
      await proxy.close()
    })
    await redis.flushall()
    return { proxy, redis }
  }
  const nextReady = (redis) => new Promise((resolve) => redis.once('ready', resolve))

  test('bytes pass unchanged, and commands are logged', async () => {
    const { proxy, redis } = await setUp()
    const bytes = Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 256))
    await redis.set('größe', bytes)
    expect((await redis.getBuffer('größe')).equals(bytes)).toBe(true)
    expect(proxy.commands('get')).toEqual([{ name: 'GET', args: ['größe'], from: 'proxy', connection: 1 }])
  })

  test('a command whose reply is lost has run', async () => {
    const { proxy, redis } = await setUp()
    proxy.faults.loseNextReply('incr')
    await expect(redis.incr('n')).rejects.toThrow()
    expect(await ask(server, 'GET', 'n')).toBe('1')
  })

  test('a cut refuses clients until it is healed', async () => {
    const { proxy, redis } = await setUp()
    proxy.faults.cut()
    await expect(redis.ping()).rejects.toThrow()
    await expect(ask(proxy, 'PING')).rejects.toThrow()
    proxy.faults.heal()
    await nextReady(redis)
    expect(await redis.ping()).toBe('PONG')
  })

  test('it serves node-redis too', async () => {
    const { proxy } = await setUp()
    const client = await createClient({ url: proxy.url }).connect()
    proxy.faults.failNext('set', 'OOM no room')
    await expect(client.set('k', 'v')).rejects.toThrow('OOM no room')
    expect(await client.get('k')).toBe(null)
    await client.close()
  })

  test('a client that has finished writing still gets its replies', async () => {
    const { proxy } = await setUp()
    const socket = createConnection(proxy).end('ECHO hello\r\n')
    expect(Buffer.concat(await socket.toArray()).toString()).toBe('$5\r\nhello\r\n')
  })

  test('the client sees it when the server closes', async () => {
    const { proxy } = await setUp()
    const socket = createConnection(proxy).resume()
    socket.write('QUIT\r\n')
    expect(await once(socket, 'close')).toEqual([false])
  })
})
