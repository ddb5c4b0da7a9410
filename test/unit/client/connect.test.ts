import { inspect } from 'node:util'
import { Redis } from 'ioredis'
import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { connect } from '../../../src/index.js'
// On a busy machine, compiling the engine on demand takes longer than connectTimeout.
import '../../../src/server/index.js'
import { freePort } from '../../support/processes.js'

const TTL = { ttl: '1m' }

afterEach(() => vi.restoreAllMocks())

function errorOf(call) {
  try {
    return call()
  } catch (error) {
    return error
  }
}

test.each([
  undefined,
  null,
  '',
  'redis://',
  'localhost:6379',
  'http://cache',
  'redis://cache/path',
  6379,
  {},
])('the target %j is refused, never replaced by a default', (target) => {
  expect(errorOf(() => connect(target))).toMatchObject({
    code: 'BAD_ARGUMENT',
    message: expect.stringMatching(/^target must be 'memory:\/\/', a redis/),
  })
})

test('a malformed URL is not quoted back, since it may hold a password', () => {
  expect(inspect(errorOf(() => connect('redis://user:se#cret@cache:6379')))).toMatch(
    /^HoldfastError(?![^]*cret)/,
  )
})

test.each([
  [{ timeout: '1' }, /^timeout must be a duration/],
  [{ replicas: -1 }, /^replicas must be a whole number/],
  [{ clock: Date }, /^clock must be an object with monotonic/],
  [{ random: Math.random }, /^random must be an object with fraction/],
  [{ durable: 'false' }, /^durable must be true or false/],
  [{ whenUnavailable: 'allow' }, /^whenUnavailable must be one of/],
  [{ keyPrefix: 'a' }, /has no "keyPrefix"/],
  [{ types: [Date] }, /^types must be an object/],
])('the options %j are refused', (options, message) => {
  expect(() => connect('memory://', options)).toThrow(message)
})

test('a named engine is shared within the process, and an unnamed one is not', async () => {
  const read = async (target, value) => {
    await using app = connect(target)
    return await app.cacheAside('k', () => value, TTL)
  }
  expect([await read('memory://a', 1), await read('memory://a', 2), await read('memory://b', 3)]).toEqual([
    1, 1, 3,
  ])
  expect([await read('memory://', 1), await read('memory://', 2)]).toEqual([1, 2])
})

test('with no listener, an outage is one process warning', async () => {
  const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  await using app = connect(`redis://user:secret@127.0.0.1:${await freePort()}`)
  for (const value of [1, 2, 3]) expect(await app.cacheAside('k', () => value, TTL)).toBe(value)
  expect(emitWarning.mock.calls).toEqual([
    [expect.not.stringContaining('secret'), { type: 'HoldfastWarning', code: 'HOLDFAST_OUTAGE' }],
  ])
})

test.each([
  ['redis://127.0.0.1:1', 'password', /^redis must be an object/],
  ['redis://127.0.0.1:1', { keyPrefix: 'app:' }, /^redis.keyPrefix must be left out/],
  [new Redis({ port: 1, lazyConnect: true }), {}, /^redis must be left out for a client/],
])('a redis option that would be ignored is refused: %#', (target, redis, message) => {
  expect(() => connect(target, { redis })).toThrow(message)
})

test('a function that listens twice is stopped once at a time', async () => {
  await using app = connect('memory://')
  const listener = vi.fn()
  const [stop] = [app.on('cache:miss', listener), app.on('cache:miss', listener)]
  stop()
  stop()
  await app.cacheAside('k', () => 1, TTL)
  expect(listener).toHaveBeenCalledOnce()
})

test('under fake timers, calls need no time to pass', async () => {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  await using app = connect('memory://')
  const limiter = app.limiter('api', { limit: 1, per: '1m' })
  const work = () =>
    Promise.all([app.cacheAside('k', () => 1, TTL), limiter.take('ada'), app.cache.invalidate('j')])
  expect(await app.lock.withLock('job', work)).toMatchObject([1, { allowed: true }, undefined])
})

test('a listener that throws or rejects breaks nothing', async () => {
  const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  await using app = connect('memory://')
  app.on('cache:miss', () => Promise.reject(new Error('late')))
  app.on('cache:hit', () => JSON.parse('{'))
  for (const value of [1, 2, 3]) expect(await app.cacheAside('k', () => value, TTL)).toBe(1)
  expect(emitWarning).toHaveBeenCalledTimes(2)
  expect(app.stats()).toMatchObject({
    'cache:hit': { count: 2 },
    'cache:miss': { count: 1 },
    'cache:load': { count: 1 },
  })
})

test.each(['p%ss', 'p#ss', 'p/ss', 'p?ss'])(
  'the unencoded password %s gets an error that says so',
  (password) => {
    expect(errorOf(() => connect(`redis://:${password}@127.0.0.1:1`))).toMatchObject({
      code: 'BAD_ARGUMENT',
      message: expect.stringContaining('encodeURIComponent'),
    })
  },
)
