import { once } from 'node:events'
import { Redis } from 'ioredis'
import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { createEngine } from '../../../src/server/index.js'

async function open(config?) {
  const engine = await createEngine(config)
  onTestFinished(() => engine.close())
  return engine
}

afterEach(() => vi.useRealTimers())

test('clients and their duplicates share the data, byte for byte', async () => {
  const client = (await open()).client()
  const bytes = Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 256))
  await client.set('key', bytes)
  expect((await client.duplicate().getBuffer('key')).equals(bytes)).toBe(true)
})

test('it works while fake timers stand still, follows them, and leaves none', async () => {
  vi.useFakeTimers()
  const engine = await createEngine()
  const client = engine.client()
  await client.set('key', 'value', 'EX', 10)
  vi.advanceTimersByTime(4000)
  expect(await client.pttl('key')).toBe(6000)
  const ended = once(client, 'end')
  await engine.close()
  await ended
  expect(vi.getTimerCount()).toBe(0)
})

test('directives are taken as numbers, booleans and text, and client() knows the password', async () => {
  const engine = await open({ MaxMemory: '1GB', hz: 20, activedefrag: true, requirepass: 'pä ss' })
  const client = engine.client()
  expect(await client.config('GET', 'maxmemory')).toEqual(['maxmemory', '1073741824'])
  expect(await client.config('GET', 'activedefrag')).toEqual(['activedefrag', 'yes'])
})

test.each([
  [{ maxmemoryPolicy: 'allkeys-lru' }, 'did you mean "maxmemory-policy"?'],
  [{ maxmemory: 'lots' }, "config['maxmemory']: bad value for maxmemory"],
  [{ maxmemory: null }, "config['maxmemory'] must be a string"],
  [{ 'tls-port': 6380 }, 'TLS needs tls-cert-file'],
  ['memory://', 'config must be an object'],
])('%j is refused', async (config, message) => {
  await expect(createEngine(config)).rejects.toMatchObject({
    code: 'BAD_ARGUMENT',
    message: expect.stringContaining(message),
  })
})

test('listen() serves the same data on a loopback port, until close()', async () => {
  const engine = await open()
  await engine.client().set('key', 'value')
  const { host, port, url } = await engine.listen()
  expect(url).toBe(`redis://127.0.0.1:${port}`)
  const remote = new Redis({ host, port, retryStrategy: null })
  expect(await remote.get('key')).toBe('value')
  expect(await remote.info('server')).toContain(`tcp_port:${port}`)
  await expect((await open()).listen({ port })).rejects.toThrow('Address already in use')
  await Promise.all([once(remote, 'end'), engine.close()])
})

test('a closed engine refuses clients, streams and ports', async () => {
  const engine = await open()
  await engine.close()
  expect(() => engine.client()).toThrow('The engine is closed')
  expect((await once(engine.openStream(), 'error'))[0].code).toBe('ECONNREFUSED')
  await expect(engine.listen()).rejects.toMatchObject({ code: 'CLOSED' })
})

test('a reply written before a close still reaches the stream', async () => {
  const stream = (await open()).openStream()
  stream.write('PING\r\nQUIT\r\n')
  expect(Buffer.concat(await stream.toArray()).toString()).toBe('+PONG\r\n+OK\r\n')
})
