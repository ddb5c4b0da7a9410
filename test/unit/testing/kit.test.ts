import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { createTestKit } from '../../../src/testing/index.js'

afterEach(() => {
  vi.useRealTimers()
  vi.unstubAllEnvs()
})

async function start(options?) {
  const kit = await createTestKit(options)
  onTestFinished(() => kit.close())
  return kit
}

test.each([
  ['advance', (kit, ms) => kit.advance(ms), false],
  ['fake timers', (_, ms) => vi.advanceTimersByTimeAsync(ms), true],
])('%s expires keys, refills buckets and ends blocking commands', async (_, pass, fake) => {
  if (fake) vi.useFakeTimers()
  const kit = await start()
  const redis = kit.client()
  const logins = kit.connect().limiter('login', { limit: 1, per: '1m' })
  await redis.set('session', 'x', 'EX', 60)
  const worker = kit.client()
  await worker.ping()
  const popping = worker.blpop('jobs', 60)
  await logins.take('ann')

  await pass(kit, 50_000)
  expect([await redis.get('session'), (await logins.take('ann')).allowed]).toEqual(['x', false])
  await pass(kit, 11_000)
  expect([await redis.get('session'), (await logins.take('ann')).allowed]).toEqual([null, true])
  expect(await popping).toBe(null)
})

test('a watchdog keeps a 30-second lease for ten minutes of fake time', async () => {
  vi.useFakeTimers()
  const kit = await start()
  const hold = await kit.connect().lock.acquire('report')
  await vi.advanceTimersByTimeAsync(600_000)
  expect(hold.signal.aborted).toBe(false)
  expect(await kit.connect().lock.tryAcquire('report')).toBe(null)
})

test('a paused instance loses its lock and learns of it on resuming', async () => {
  vi.useFakeTimers()
  const kit = await start()
  const app = kit.connect()
  const hold = await app.lock.acquire('report')
  app.pause()
  await vi.advanceTimersByTimeAsync(31_000)
  expect(await kit.connect().lock.tryAcquire('report')).not.toBe(null)
  app.resume()
  expect(hold.signal.aborted).toBe(true)
})

async function logOfRun(seed) {
  const kit = await start({ seed })
  const redis = kit.client()
  await redis.sadd('deck', ...Array.from({ length: 52 }, (_, card) => `card-${card}`))
  const drawn = await redis.spop('deck', 5)
  for (const app of [kit.connect(), kit.connect()]) {
    await Promise.all(drawn.map((card) => app.cacheAside(card, () => card, { ttl: '1h' })))
    await app.lock.withLock('table', () => app.cache.invalidate(drawn))
  }
  return kit.commands(/./)
}

test('the same seed gives the same command log, and another seed another', async () => {
  const log = await logOfRun(7)
  expect(log.length).toBeGreaterThan(20)
  expect(await logOfRun(7)).toEqual(log)
  expect(await logOfRun(8)).not.toEqual(log)
})

test('HOLDFAST_SEED replays a kit that chose its own seed', async () => {
  vi.stubEnv('HOLDFAST_SEED', '')
  const [first, second] = [await start(), await start()]
  expect(first.seed).not.toBe(second.seed)
  vi.stubEnv('HOLDFAST_SEED', first.seed)
  expect(await logOfRun(undefined)).toEqual(await logOfRun(first.seed))
})

test('a restart keeps every database, type and expiry when asked to, but no script', async () => {
  const kit = await start()
  const redis = kit.client({ db: 3 })
  const binary = Buffer.from([0xff, 0])
  await redis.multi().hset(binary, 'f', 'v').set('brief', 'v', 'EX', 60).exec()
  const sha = await redis.script('LOAD', 'return 1')
  await kit.restart({ keepData: true })
  expect(await redis.hgetall(binary)).toEqual({ f: 'v' })
  expect(await redis.script('EXISTS', sha)).toEqual([0])
  kit.advance('61s')
  expect(await redis.keysBuffer('*')).toEqual([binary])
})

test('a restart without the data is empty even where the engine keeps files', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-kit-'))
  onTestFinished(() => rm(dir, { recursive: true }))
  const kit = await start({ config: { dir, appendonly: true, requirepass: 'secret' } })
  await kit.client().set('k', 'v')
  await kit.restart()
  expect(await kit.client().get('k')).toBe(null)
})

test('a killed instance releases nothing, and its lock ends with its lease', async () => {
  vi.useFakeTimers()
  const kit = await start()
  const [killed, other] = [kit.connect(), kit.connect()]
  await killed.lock.acquire('report')
  killed.kill()
  await vi.advanceTimersByTimeAsync(29_000)
  expect(await other.lock.tryAcquire('report')).toBe(null)
  await vi.advanceTimersByTimeAsync(2000)
  expect(await other.lock.tryAcquire('report')).not.toBe(null)
})

test('flushScripts forgets scripts, and the library loads its own again', async () => {
  const kit = await start()
  const [app, redis] = [kit.connect(), kit.client()]
  const sha = await redis.script('LOAD', 'return 1')
  await app.cacheAside('a', () => 1, { ttl: '1m' })
  await kit.flushScripts()
  expect(await redis.script('EXISTS', sha)).toEqual([0])
  await app.cache.invalidate('a')
  expect(await app.cacheAside('a', () => 2, { ttl: '1m' })).toBe(2)
})

test.each(['freeze', 'cut'])('closing leaves no timer, with a %s, a holder and a waiter', async (fault) => {
  vi.useFakeTimers()
  const kit = await createTestKit()
  await kit.client().duplicate().set('k', 'v', 'EX', 60)
  await kit.connect().lock.acquire('report')
  const waiting = kit.connect().lock.acquire('report')
  const refused = expect(waiting).rejects.toMatchObject({ code: 'CLOSED' })
  await vi.advanceTimersByTimeAsync(100)
  kit.faults[fault]()
  await vi.advanceTimersByTimeAsync(100)
  await kit.close()
  await refused
  expect(vi.getTimerCount()).toBe(0)
})

test('bad arguments are refused by name', async () => {
  await expect(createTestKit({ sead: 1 })).rejects.toThrow('options has no "sead"')
  await expect(createTestKit({ seed: {} })).rejects.toThrow(/^seed must be/)
  const kit = await start()
  await expect(kit.restart({ keep: true })).rejects.toThrow('has no "keep"')
  expect(() => kit.client({ data: { a: '1' } })).toThrow(/^data must be/)
  expect(() => kit.client(6380, { keyPrefix: 'a:' })).toThrow(/^the options of client must be/)
  expect(() => kit.advance('60')).toThrow(/^duration must be/)
  expect(() => kit.faults.freeze('in')).toThrow(/^direction must be/)
  expect(() => kit.faults.failNext('get', 'ERR\r\n+OK')).toThrow(/^error must be one line/)
  expect(() => kit.faults.loseNextReply('get key')).toThrow(/^match must be/)
})

test('an outage names the kit, not a Redis on this machine', async () => {
  const kit = await start()
  const app = kit.connect()
  const outage = new Promise((resolve) => app.on('outage', resolve))
  await app.ready()
  kit.faults.cut()
  expect(await outage).toMatchObject({ server: 'test-kit:0' })
})

test.each([false, true])('a restart keeps or loses functions with the keys (files: %s)', async (hasFiles) => {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-kit-'))
  onTestFinished(() => rm(dir, { recursive: true }))
  await using kit = await createTestKit({ config: hasFiles ? { dir } : {} })
  const redis = kit.client().on('error', () => {})
  const counts = async () => [await redis.dbsize(), (await redis.function('LIST')).length]
  await redis.function('LOAD', "#!lua name=app\nredis.register_function('f', function() end)")
  await redis.set('k', 'v')
  await kit.restart({ keepData: true })
  expect(await counts()).toEqual([1, 1])
  await redis.function('FLUSH')
  await kit.restart({ keepData: 'saved' })
  expect(await counts()).toEqual([1, 1])
  await kit.restart()
  expect(await counts()).toEqual([0, 0])
})
