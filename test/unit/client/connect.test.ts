import { inspect } from 'node:util'
import { afterEach, expect, test, vi } from 'vitest'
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
