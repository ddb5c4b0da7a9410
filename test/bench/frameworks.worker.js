import { once } from 'node:events'
import { serve } from '@hono/node-server'
import { getConnInfo } from '@hono/node-server/conninfo'
import express from 'express'
import Fastify from 'fastify'
import { connect } from 'holdfast'
import { rateLimit as expressLimit } from 'holdfast/express'
import { rateLimit as fastifyLimit } from 'holdfast/fastify'
import { rateLimit as honoLimit } from 'holdfast/hono'
import { Hono } from 'hono'
import * as peers from './peers/index.js'

/** High enough that nothing is refused, and slow enough to refill that every decision has state to read. */
const [LIMIT, PER_MS] = [10_000_000, 24 * 3_600_000]

/** Each library on its defaults, keyed by the client's address, in a process of its own. */
export default async ({ framework, library, url }) => {
  const redis = () => new peers.Redis(url)
  let outages = 0

  function holdfastLimiter() {
    const { limiter, on } = connect(url)
    on('outage', () => outages++)
    return limiter('bench', { limit: LIMIT, per: PER_MS })
  }

  /** It ships no middleware, so it gets the least that one must do: it sets no headers. A refusal fails the run. */
  const flexible = () =>
    new peers.RateLimiterRedis({ storeClient: redis(), points: LIMIT, duration: PER_MS / 1000 })

  const SERVERS = {
    Express() {
      const app = express()
      if (library === 'holdfast') app.use(expressLimit(holdfastLimiter()))
      if (library === 'express-rate-limit') {
        const client = redis()
        const store = new peers.RedisStore({ sendCommand: (...command) => client.call(...command) })
        app.use(peers.expressRateLimit({ limit: LIMIT, windowMs: PER_MS, store }))
      }
      if (library === 'rate-limiter-flexible') {
        const limiter = flexible()
        app.use((req, _res, next) => void limiter.consume(req.ip).then(() => next(), next))
      }
      return app.get('/', (_req, res) => res.send('ok')).listen(0, '127.0.0.1')
    },
    async Fastify() {
      const app = Fastify()
      if (library === 'holdfast') app.addHook('onRequest', fastifyLimit(holdfastLimiter()))
      if (library === '@fastify/rate-limit')
        await app.register(peers.fastifyRateLimit, { max: LIMIT, timeWindow: PER_MS, redis: redis() })
      if (library === 'rate-limiter-flexible') {
        const limiter = flexible()
        app.addHook('onRequest', (request) => limiter.consume(request.ip))
      }
      await app.get('/', () => 'ok').listen({ port: 0, host: '127.0.0.1' })
      return app.server
    },
    Hono() {
      const app = new Hono()
      if (library === 'holdfast') app.use(honoLimit(holdfastLimiter()))
      if (library === 'rate-limiter-flexible') {
        const limiter = flexible()
        app.use((c, next) => limiter.consume(getConnInfo(c).remote.address).then(next))
      }
      return serve({ fetch: app.get('/', (c) => c.text('ok')).fetch, port: 0, hostname: '127.0.0.1' })
    },
  }

  const server = await SERVERS[framework]()
  if (!server.listening) await once(server, 'listening')
  return {
    url: () => `http://127.0.0.1:${server.address().port}/`,
    verify() {
      if (outages > 0) throw new Error('Holdfast decided without Redis')
    },
  }
}
