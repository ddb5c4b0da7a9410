import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect as connectHttp2 } from 'node:http2'
import express from 'express'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { rateLimit as expressLimit } from '../../src/http/express.js'
import { rateLimit as fastifyLimit } from '../../src/http/fastify.js'
import { rateLimit as honoLimit } from '../../src/http/hono.js'
import { connect } from '../../src/index.js'
// On a busy machine, compiling the engine on demand takes longer than connectTimeout.
import '../../src/server/index.js'
import { deferred } from '../contract/cache/support.js'
import { FRAMEWORKS, listen } from './apps.js'

const forwarded = (address) => ({ 'x-forwarded-for': address })
const daily = (limit, options?, name = 'login') => [name, { limit, per: '1d' }, options]
const PROXIES = ['loopback', '198.51.100.0/24']

function open() {
  const holdfast = connect('memory://')
  onTestFinished(() => holdfast.close())
  return holdfast
}

async function clientOf(server) {
  const url = await listen(server)
  onTestFinished(() => void server.close().closeAllConnections())
  const get = (path = '/', headers = {}, signal?) => fetch(url + path, { headers, signal })
  /** Each request is a path, or the headers for `/`. */
  async function statuses(...requests) {
    const seen = []
    for (const each of requests)
      seen.push((await (typeof each === 'string' ? get(each) : get('/', each))).status)
    return seen
  }
  return { get, statuses }
}

describe.each(Object.entries(FRAMEWORKS))('%s', (_, { build, headerOf, statusOf, answerWith }) => {
  /** A path is answered with the status that it names. `/slow` waits for `onSlow(response)`. */
  async function serve(limits, { trustProxy, onSlow } = {}) {
    const holdfast = open()
    const handled = []
    async function handle(path, response) {
      handled.push(path)
      if (path === '/slow') await onSlow(response)
      return Number(path.slice(1)) || 200
    }
    return { holdfast, handled, ...(await clientOf(await build({ holdfast, limits, trustProxy, handle }))) }
  }

  test('answers 429 with Retry-After once the limit is used', async () => {
    const { get, handled } = await serve([daily(1)])
    const [first, second] = [await get(), await get()]
    expect(await first.json()).toMatchObject({ allowed: true, remaining: 0 })
    expect(first.headers.get('ratelimit')).toBe('"login";r=0;t=86400')
    expect(first.headers.get('ratelimit-policy')).toBe('"login";q=1;w=86400')
    expect(['retry-after', 'x-ratelimit-limit'].filter((name) => first.headers.has(name))).toEqual([])
    expect([second.status, await second.text()]).toEqual([429, expect.stringContaining('Too many requests')])
    expect(Number(second.headers.get('retry-after'))).toBeGreaterThan(86_300)
    expect(handled).toHaveLength(1)
  })

  test('stacked limiters and each of their rules show under distinct names', async () => {
    const rules = [
      { limit: 10, per: '1s' },
      { limit: 1000, per: '1h' },
    ]
    const { get } = await serve([
      ['api', rules],
      daily(5, {}, 'é"\n'),
      daily(5, { legacyHeaders: true }, 'é"\n'),
    ])
    const { headers } = await get()
    expect(headers.get('ratelimit-policy')).toBe(
      '"api-1s";q=10;w=1, "api-1h";q=1000;w=3600, "%C3%A9%22%0A";q=5;w=86400, "%C3%A9%22%0A-2";q=5;w=86400',
    )
    expect(headers.get('x-ratelimit-remaining')).toBe('3')
  })

  test('behind a trusted proxy, the spellings of one address are one client', async () => {
    const { statuses } = await serve([daily(2)], { trustProxy: PROXIES })
    const addresses = ['192.0.2.1:5000', '192.0.2.9, 192.0.2.1:5001', '::ffff:c000:201', '192.0.2.2']
    expect(await statuses(...addresses.map(forwarded))).toEqual([200, 200, 429, 200])
  })

  test('ipv6Subnet says how many addresses are one client', async () => {
    const { statuses } = await serve([daily(1, { ipv6Subnet: 64 })], { trustProxy: PROXIES })
    const addresses = ['2001:db8:0:1::1', '2001:db8:0:1::2', '2001:db8:0:2::1']
    expect(await statuses(...addresses.map(forwarded))).toEqual([200, 429, 200])
  })

  test('a forwarded address that is none is limited by the nearest that is one', async () => {
    const { statuses } = await serve([daily(1)], { trustProxy: PROXIES })
    const pairs = [
      ['unknown, 198.51.100.1', '_hidden, 198.51.100.1'],
      ['unknown', 'unknown, unknown'],
      ['2001:db8::1:54321', '2001:db8:0:0:0:0:0:1:443'],
    ]
    for (const pair of pairs) expect(await statuses(...pair.map(forwarded))).toEqual([200, 429])
  })

  test.each([true, '0.0.0.0/1, 128.0.0.0/1'])('trusting everyone with %j is refused', async (trustProxy) => {
    const answer = serve([daily(9)], { trustProxy }).then(async ({ get }) => (await get()).text())
    // Hono's setting is an option of the middleware, and so is refused before any request.
    expect(await answer.catch(({ code, message }) => `${code}: ${message}`)).toMatch(
      /^(MISCONFIGURED|BAD_ARGUMENT).*trust ?proxy.*addresses/i,
    )
  })

  test('forwarded headers with no trusted proxy are ignored, with one warning', async () => {
    const { statuses, holdfast } = await serve([daily(2)])
    const warned = vi.fn()
    holdfast.on('warning', warned)
    await statuses('/')
    expect(warned).not.toHaveBeenCalled()
    expect(await statuses(forwarded('192.0.2.1'), forwarded('192.0.2.2'))).toEqual([200, 429])
    expect(warned.mock.calls).toEqual([[expect.objectContaining({ code: 'HOLDFAST_UNTRUSTED_PROXY' })]])
  })

  test('a sender that is not the trusted proxy cannot choose its address, and gives a warning', async () => {
    const { statuses, holdfast } = await serve([daily(1)], { trustProxy: '10.0.0.0/8' })
    const warned = vi.fn()
    holdfast.on('warning', warned)
    expect(await statuses(forwarded('192.0.2.1'), forwarded('192.0.2.2'))).toEqual([200, 429])
    expect(warned.mock.calls).toEqual([[expect.objectContaining({ code: 'HOLDFAST_UNTRUSTED_PROXY' })]])
  })

  test.each([{ rule: { limit: 0, per: '1d' } }, { cost: 6 }])(
    '%j is a 429 with no Retry-After',
    async (options) => {
      const { status, headers } = await (await serve([daily(5, options)])).get()
      expect([status, headers.has('retry-after')]).toEqual([429, false])
    },
  )

  test('t is the time until the next token, not until all are back', async () => {
    const { get } = await serve([['api', { limit: 100, per: '1h' }, { cost: 100 }]])
    expect((await get()).headers.get('ratelimit')).toBe('"api";r=0;t=36')
  })

  test('an empty key is an error, not a shared bucket', async () => {
    const { statuses, get } = await serve([daily(1, { key: async (req) => headerOf(req, 'user') })])
    expect(await statuses({ user: 'a' }, { user: 'a' }, { user: 'b' }, { user: '' })).toEqual([
      200, 429, 200, 500,
    ])
    expect(await (await get()).text()).toMatch(/^BAD_ARGUMENT: key/)
  })

  test.each([undefined, 'route'])(
    'a key function that rejects with %j lets nothing through',
    async (reason) => {
      const { statuses, handled } = await serve([daily(1, { key: () => Promise.reject(reason) })])
      expect([await statuses('/'), handled]).toEqual([[500], []])
    },
  )

  test('a success that outlasts its charge does not take back a later failure', async () => {
    const [arrived, finished] = [deferred(), deferred()]
    const { get, statuses } = await serve([['login', { limit: 1, per: '1m' }, { count: 'failed' }]], {
      onSlow: () => (arrived.resolve(), finished.promise),
    })
    vi.useFakeTimers({ toFake: ['Date', 'performance'] })
    onTestFinished(() => void vi.useRealTimers())
    const slow = get('/slow')
    await arrived.promise
    vi.advanceTimersByTime(61_000)
    expect(await statuses('/401')).toEqual([401])
    finished.resolve()
    expect((await slow).status).toBe(200)
    expect(await statuses('/401')).toEqual([429])
  })

  test('skip, cost and rule are asked for each request', async () => {
    const options = {
      skip: async (req) => headerOf(req, 'free') !== undefined,
      cost: (req) => Number(headerOf(req, 'cost') ?? 1),
      rule: async (req) => (headerOf(req, 'pro') ? { limit: 4, per: '1d' } : undefined),
    }
    const { statuses } = await serve([daily(3, options)])
    const requests = [{ cost: '3' }, {}, { free: 'y' }, { pro: 'y' }, { pro: 'y' }, { cost: 'x' }]
    expect(await statuses(...requests)).toEqual([200, 429, 200, 200, 429, 500])
  })

  test('onLimited answers in its own way', async () => {
    const { get, handled } = await serve([daily(1, { onLimited: answerWith(({ limit }) => ({ limit })) })])
    await get()
    const refused = await get()
    expect([refused.status, await refused.json()]).toEqual([429, { limit: 1 }])
    expect([refused.headers.has('retry-after'), handled.length]).toEqual([true, 1])
  })

  test.each([
    ['failed', '/401'],
    [(...args) => statusOf(...args) === 202, '/202'],
  ])('with count: %s, only those responses count', async (count, failure) => {
    const { statuses } = await serve([daily(2, { count })])
    const seen = await statuses('/', '/', '/', failure, '/', failure, '/')
    expect(seen.map((status) => status === 429)).toEqual([false, false, false, false, false, false, true])
  })

  test('a success lifts the lock-out that it helped to start', async () => {
    const [arrived, finished] = [deferred(), deferred()]
    const rule = { limit: 2, per: '1d', blockFor: '1d' }
    const { get, statuses } = await serve([['login', rule, { count: 'failed' }]], {
      onSlow: () => (arrived.resolve(), finished.promise),
    })
    const slow = get('/slow')
    await arrived.promise
    expect(await statuses('/401', '/401')).toEqual([401, 429])
    finished.resolve()
    expect((await slow).status).toBe(200)
    expect(await statuses('/401', '/')).toEqual([401, 429])
  })

  test('a count function that throws leaves the request counted, with a warning', async () => {
    const { statuses, holdfast } = await serve([daily(1, { count: () => Promise.reject(new Error('no')) })])
    const warned = vi.fn()
    holdfast.on('warning', warned)
    expect(await statuses('/', '/')).toEqual([200, 429])
    expect(warned.mock.calls).toEqual([[expect.objectContaining({ code: 'HOLDFAST_REFUND_FAILED' })]])
  })

  test('neither parallel attempts nor hanging up get past a count of failures', async () => {
    const held = []
    const { get, statuses } = await serve([daily(3, { count: 'failed' })], {
      onSlow: (response) => (held.push(once(response, 'close')), new Promise(() => {})),
    })
    const hangUp = new AbortController()
    const answered = []
    const attempt = () =>
      get('/slow', {}, hangUp.signal).then(
        ({ status }) => answered.push(status),
        () => {},
      )
    const attempts = Array.from({ length: 8 }, attempt)
    await vi.waitUntil(() => held.length + answered.length === 8, { timeout: 10_000, interval: 5 })
    expect(answered).toEqual([429, 429, 429, 429, 429])
    hangUp.abort()
    await Promise.all([...held, ...attempts])
    expect(await statuses('/')).toEqual([429])
  })

  test('a bad option is refused before any request', async () => {
    const faults = {
      key: 'ip',
      skip: true,
      cost: 0,
      rule: [],
      count: 'bad',
      ipv6Subnet: false,
      onLimited: 1,
      max: 1,
    }
    for (const [name, value] of Object.entries(faults)) {
      await expect(serve([daily(5, { [name]: value })])).rejects.toThrow(name)
    }
  })
})

test.each([expressLimit, fastifyLimit, honoLimit])('what is no limiter is refused (%$)', (rateLimit) => {
  expect(() => rateLimit({ limit: 5, windowMs: 1000 })).toThrow('limiter must be made by limiter(name, rule)')
})

const dailyLimiter = (limit) => open().limiter('api', { limit, per: '1d' })

test.each(['Express 5', 'Express 4', 'Hono'])('%s takes a number of proxies', async (name) => {
  const app = { holdfast: open(), limits: [daily(1)], trustProxy: 2, handle: () => 200 }
  const { statuses } = await clientOf(FRAMEWORKS[name].build(app))
  const chains = ['192.0.2.8, 192.0.2.1, 10.0.0.1', '192.0.2.9, 192.0.2.1, 10.0.0.2', '192.0.2.2, 10.0.0.1']
  expect(await statuses(...chains.map(forwarded))).toEqual([200, 429, 200])
})

test.each([true, () => true, Infinity])(
  "Express's trust proxy: %s is refused with the default key only, in a sub-app too",
  async (trust) => {
    const app = express().set('trust proxy', trust)
    app.use('/open', express().use(expressLimit(dailyLimiter(9))))
    app.use('/keyed', expressLimit(dailyLimiter(9), { key: () => 'k' }))
    const { statuses } = await clientOf(createServer(app.use((_req, res) => res.send('ok'))))
    expect(await statuses('/open', '/keyed')).toEqual([500, 200])
  },
)

describe('Fastify alone', () => {
  const statusOf = async (app, request = '/') => (await app.inject(request)).statusCode

  test.each([[true], [() => true], ['0.0.0.0/1, 128.0.0.0/1']])(
    'trustProxy: %s trusts everyone, and is refused with the default key only',
    async (trustProxy) => {
      const app = Fastify({ trustProxy })
      app.get('/', { onRequest: fastifyLimit(dailyLimiter(9)) }, () => 'ok')
      app.get('/keyed', { onRequest: fastifyLimit(dailyLimiter(9), { key: () => 'k' }) }, () => 'ok')
      expect([await statusOf(app), await statusOf(app, '/keyed')]).toEqual([500, 200])
    },
  )

  test('a refusal that a slow onSend hook holds up does not run the handler', async () => {
    const handler = vi.fn(() => 'ok')
    const app = Fastify().addHook('onSend', () => new Promise((resolve) => setImmediate(resolve)))
    app.get('/', { onRequest: fastifyLimit(dailyLimiter(0)) }, handler)
    expect(await statusOf(app)).toBe(429)
    expect(handler).not.toHaveBeenCalled()
  })

  test('over HTTP/2 a success is refunded, and an attempt that was cancelled is not', async () => {
    const arrived = deferred()
    const app = Fastify({ http2: true }).addHook(
      'onRequest',
      fastifyLimit(dailyLimiter(1), { count: 'failed' }),
    )
    app.get('/', () => 'ok')
    app.get('/slow', (_request, reply) => void arrived.resolve(reply.raw))
    const session = connectHttp2(await app.listen({ port: 0, host: '127.0.0.1' }))
    onTestFinished(() => (session.destroy(), app.close()))
    const status = async () =>
      (await once(session.request({ ':path': '/' }).resume(), 'response'))[0][':status']
    expect([await status(), await status()]).toEqual([200, 200])

    const attempt = session.request({ ':path': '/slow' })
    const closed = once(await arrived.promise, 'close')
    attempt.destroy()
    await closed
    expect(await status()).toBe(429)
  })

  test('as a preHandler it can read the body', async () => {
    const preHandler = fastifyLimit(dailyLimiter(1), { key: (request) => request.body.email })
    const app = Fastify().post('/', { preHandler }, () => 'ok')
    const logIn = (email) => statusOf(app, { method: 'POST', url: '/', body: { email } })
    expect([await logIn('a'), await logIn('a'), await logIn('b')]).toEqual([200, 429, 200])
  })

  test('onLimited may send by itself, or let the request go on', async () => {
    const behind = (onLimited) =>
      Fastify().get('/', { onRequest: fastifyLimit(dailyLimiter(0), { onLimited }) }, () => 'ok')
    expect(await statusOf(behind((_request, reply) => reply.code(503).send('later')))).toBe(503)
    expect(await statusOf(behind((_request, reply, done) => (reply.code(200), done())))).toBe(200)
  })
})

describe('Hono alone', () => {
  test.each([
    ['a Response of its own', () => new Response('ok')],
    ['a Response whose headers cannot change', () => Response.redirect('http://localhost/next')],
  ])('%s gets the headers too', async (_, respond) => {
    const options = { key: () => 'k', onLimited: () => new Response('later', { status: 429 }) }
    const app = new Hono().get('/', honoLimit(dailyLimiter(1), options), respond)
    expect((await app.request('/')).headers.get('ratelimit')).toBe('"api";r=0;t=86400')
    expect((await app.request('/')).headers.has('retry-after')).toBe(true)
  })

  test.each([
    ['throws', () => Promise.reject(new Error('no'))],
    ['gives no response', () => {}],
  ])('a handler that %s has failed', async (_, handler) => {
    const app = new Hono()
      .onError((_error, c) => c.text('sorry', 500))
      .get('/', honoLimit(dailyLimiter(1), { key: () => 'k', count: 'failed' }), handler)
    expect([(await app.request('/')).status, (await app.request('/')).status]).toEqual([500, 429])
  })

  test('with no socket, the address comes from the trusted proxy or is an error', async () => {
    const behind = (options) =>
      new Hono()
        .onError(({ code }, c) => c.text(code))
        .get('/', honoLimit(dailyLimiter(1), options), (c) => c.text('ok'))
    expect(await (await behind({}).request('/')).text()).toBe('BAD_ARGUMENT')
    const proxied = await behind({ trustProxy: 1 }).request('/', { headers: forwarded('192.0.2.1') })
    expect(await proxied.text()).toBe('ok')
  })

  test.each([-1, 1.5, 'localhost', [7]])('trustProxy: %j is refused', (trustProxy) => {
    expect(() => honoLimit(dailyLimiter(1), { trustProxy })).toThrow('trustProxy must be')
  })
})
