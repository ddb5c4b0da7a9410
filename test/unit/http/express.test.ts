import { once } from 'node:events'
import express5 from 'express'
import express4 from 'express4'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { rateLimit } from '../../../src/http/express.js'
import { connect } from '../../../src/index.js'
// On a busy machine, compiling the engine on demand takes longer than connectTimeout.
import '../../../src/server/index.js'
import { deferred } from '../../contract/cache/support.js'

const forwarded = (address) => ({ 'x-forwarded-for': address })

describe.each([
  ['5', express5],
  ['4', express4],
])('Express %s', (_, express) => {
  /** Serves what `setUp` mounts, then a route that echoes the decision with the status that the path names. */
  async function serve(setUp) {
    const holdfast = connect('memory://')
    const app = express()
    const limiter = (limit, name = 'login') => holdfast.limiter(name, { limit, per: '1d' })
    setUp(app, limiter, holdfast)
    app.use((req, res) => res.status(Number(req.path.slice(1)) || 200).json(req.rateLimit ?? null))
    // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its arity
    app.use((error, _req, res, _next) => res.status(500).send(`${error.code}: ${error.message}`))
    const server = app.listen(0, '127.0.0.1')
    await once(server, 'listening')
    onTestFinished(() => {
      server.close().closeAllConnections()
      return holdfast.close()
    })
    const get = (path = '/', headers = {}, signal?) =>
      fetch(`http://127.0.0.1:${server.address().port}${path}`, { headers, signal })
    async function statuses(...requests) {
      const seen = []
      for (const each of requests)
        seen.push((await (typeof each === 'string' ? get(each) : get('/', each))).status)
      return seen
    }
    return { get, statuses, holdfast }
  }

  test('answers 429 with Retry-After once the limit is used', async () => {
    const { get } = await serve((app, limiter) => app.use(rateLimit(limiter(1))))
    const [first, second] = [await get(), await get()]
    expect(await first.json()).toMatchObject({ allowed: true, remaining: 0 })
    expect(first.headers.get('ratelimit')).toBe('"login";r=0;t=86400')
    expect(first.headers.get('ratelimit-policy')).toBe('"login";q=1;w=86400')
    expect(['retry-after', 'x-ratelimit-limit'].filter((name) => first.headers.has(name))).toEqual([])
    expect(second.status).toBe(429)
    expect(Number(second.headers.get('retry-after'))).toBeGreaterThan(86_300)
  })

  test('stacked limiters and each of their rules show under distinct names', async () => {
    const { get } = await serve((app, limiter, holdfast) => {
      const rules = [
        { limit: 10, per: '1s' },
        { limit: 1000, per: '1h' },
      ]
      app.use(rateLimit(holdfast.limiter('api', rules)), rateLimit(limiter(5, 'é"\n')))
      app.use(rateLimit(limiter(5, 'é"\n'), { legacyHeaders: true }))
    })
    const { headers } = await get()
    expect(headers.get('ratelimit-policy')).toBe(
      '"api-1s";q=10;w=1, "api-1h";q=1000;w=3600, "%C3%A9%22%0A";q=5;w=86400, "%C3%A9%22%0A-2";q=5;w=86400',
    )
    expect(headers.get('x-ratelimit-remaining')).toBe('3')
  })

  test('behind a trusted proxy, the spellings of one address are one client', async () => {
    const { statuses } = await serve((app, limiter) => app.set('trust proxy', 1).use(rateLimit(limiter(2))))
    const addresses = ['192.0.2.1:5000', '192.0.2.9, 192.0.2.1:5001', '::ffff:c000:201', '192.0.2.2']
    expect(await statuses(...addresses.map(forwarded))).toEqual([200, 200, 429, 200])
  })

  test('a forwarded address that is none is limited by the nearest that is one', async () => {
    const { statuses } = await serve((app, limiter) => app.set('trust proxy', 2).use(rateLimit(limiter(1))))
    const pairs = [
      ['unknown, 192.0.2.1', '_hidden, 192.0.2.1'],
      ['unknown', 'unknown, unknown'],
      ['2001:db8::1:54321', '2001:db8:0:0:0:0:0:1:443'],
    ]
    for (const pair of pairs) expect(await statuses(...pair.map(forwarded))).toEqual([200, 429])
  })

  test.each([{ rule: { limit: 0, per: '1d' } }, { cost: 6 }])(
    '%j is a 429 with no Retry-After',
    async (options) => {
      const { get } = await serve((app, limiter) => app.use(rateLimit(limiter(5), options)))
      const { status, headers } = await get()
      expect([status, headers.has('retry-after')]).toEqual([429, false])
    },
  )

  test('t is the time until the next token, not until all are back', async () => {
    const { get } = await serve((app, _, { limiter }) =>
      app.use(rateLimit(limiter('api', { limit: 100, per: '1h' }), { cost: 100 })),
    )
    expect((await get()).headers.get('ratelimit')).toBe('"api";r=0;t=36')
  })

  test('trust proxy: true is refused with the default key only, in a sub-app too', async () => {
    const { get } = await serve((app, limiter) => {
      app.set('trust proxy', true)
      app.use('/open', express().use(rateLimit(limiter(9))))
      app.use('/keyed', rateLimit(limiter(9), { key: () => 'k' }))
    })
    expect(await (await get('/open')).text()).toMatch(/^MISCONFIGURED.*app\.set\('trust proxy', 1\)/)
    expect((await get('/keyed')).status).toBe(200)
  })

  test('forwarded headers with no trust proxy are ignored, with one warning', async () => {
    const { statuses, holdfast } = await serve((app, limiter) => app.use(rateLimit(limiter(2))))
    const warned = vi.fn()
    holdfast.on('warning', warned)
    await statuses('/')
    expect(warned).not.toHaveBeenCalled()
    expect(await statuses(forwarded('192.0.2.1'), forwarded('192.0.2.2'))).toEqual([200, 429])
    expect(warned.mock.calls).toEqual([[expect.objectContaining({ code: 'HOLDFAST_UNTRUSTED_PROXY' })]])
  })

  test('an empty key is an error, not a shared bucket', async () => {
    const key = async (req) => req.headers.user
    const { statuses, get } = await serve((app, limiter) => app.use(rateLimit(limiter(1), { key })))
    expect(await statuses({ user: 'a' }, { user: 'a' }, { user: 'b' }, { user: '' })).toEqual([
      200, 429, 200, 500,
    ])
    expect(await (await get()).text()).toMatch(/^BAD_ARGUMENT: key/)
  })

  test.each([undefined, 'route'])(
    'a key function that rejects with %j lets nothing through',
    async (reason) => {
      const key = () => Promise.reject(reason)
      const { statuses } = await serve((app, limiter) => app.get('/', rateLimit(limiter(1), { key })))
      expect(await statuses('/')).toEqual([500])
    },
  )

  test('a success that outlasts its charge does not take back a later failure', async () => {
    const [arrived, finished] = [deferred(), deferred()]
    const { get, statuses } = await serve((app, _, holdfast) => {
      const logins = holdfast.limiter('login', { limit: 1, per: '1m' })
      app.use(rateLimit(logins, { count: 'failed' }))
      app.use('/slow', (_req, _res, next) => (arrived.resolve(), void finished.promise.then(next)))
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
      skip: async (req) => 'free' in req.headers,
      cost: (req) => Number(req.headers.cost ?? 1),
      rule: async (req) => ('pro' in req.headers ? { limit: 4, per: '1d' } : undefined),
    }
    const { statuses } = await serve((app, limiter) => app.use(rateLimit(limiter(3), options)))
    const requests = [{ cost: '3' }, {}, { free: '' }, { pro: '' }, { pro: '' }, { cost: 'x' }]
    expect(await statuses(...requests)).toEqual([200, 429, 200, 200, 429, 500])
  })

  test('onLimited answers in its own way', async () => {
    const onLimited = (_req, res, _next, { limit }) => res.json({ limit })
    const { get } = await serve((app, limiter) => app.use(rateLimit(limiter(1), { onLimited })))
    await get()
    const refused = await get()
    expect([refused.status, await refused.json(), refused.headers.has('retry-after')]).toEqual([
      429,
      { limit: 1 },
      true,
    ])
  })

  test.each([
    ['failed', '/401'],
    [(_req, res) => res.statusCode === 202, '/202'],
  ])('with count: %s, only those responses count', async (count, failure) => {
    const { statuses } = await serve((app, limiter) => app.use(rateLimit(limiter(2), { count })))
    const seen = await statuses('/', '/', '/', failure, '/', failure, '/')
    expect(seen.map((status) => status === 429)).toEqual([false, false, false, false, false, false, true])
  })

  test('neither parallel attempts nor hanging up get past a count of failures', async () => {
    const held = []
    const { get, statuses } = await serve((app, limiter) => {
      app.use(rateLimit(limiter(3), { count: 'failed' }))
      app.use('/slow', (_req, res) => held.push(once(res, 'close')))
    })
    const hangUp = new AbortController()
    const answered = []
    const attempt = () =>
      get('/slow', {}, hangUp.signal).then(
        ({ status }) => answered.push(status),
        () => {},
      )
    const attempts = Array.from({ length: 8 }, attempt)
    await vi.waitUntil(() => held.length + answered.length === 8, { timeout: 10_000 })
    expect(answered).toEqual([429, 429, 429, 429, 429])
    hangUp.abort()
    await Promise.all([...held, ...attempts])
    expect(await statuses('/')).toEqual([429])
  })
})

test('a bad option is refused when the middleware is made', async () => {
  await using holdfast = connect('memory://')
  const limiter = holdfast.limiter('api', { limit: 5, per: '1m' })
  expect(() => rateLimit({ limit: 5, windowMs: 1000 })).toThrow('limiter must be made by limiter(name, rule)')
  const faults = {
    key: 'ip',
    skip: true,
    cost: 0,
    rule: [],
    count: 'bad',
    ipv6Subnet: false,
    keyGenerator: () => 1,
  }
  for (const [name, value] of Object.entries(faults)) {
    expect(() => rateLimit(limiter, { [name]: value })).toThrow(name)
  }
})
