import type { IncomingMessage } from 'node:http'
import type { Context, Env, MiddlewareHandler, Next } from 'hono'
import proxyAddr from 'proxy-addr'
import { badArgument, requireInteger } from '../base/arguments.js'
import type { Decision } from '../patterns/limiter/decision.js'
import type { Limiter } from '../patterns/limiter/types.js'
import { trustsAnyone, type Trust } from './proxies.js'
import {
  asError,
  REFUSAL_TEXT,
  RequestLimiter,
  requireAdapterOptions,
  type Framework,
  type RequestOptions,
} from './request-limiter.js'

declare module 'hono' {
  interface ContextVariableMap {
    /** The decision of the last `rateLimit` that this request met. */
    rateLimit: Decision | undefined
  }
}

export interface RateLimitOptions<E extends Env = Env> extends RequestOptions<[c: Context<E>]> {
  /**
   * The proxies whose `X-Forwarded-For` counts, as in Express: how many there are, or their addresses and subnets.
   * Default: none.
   */
  trustProxy?: number | string | readonly string[]
  /** Gives the response to a refused request. The status 429 and the headers are set already. Default: a line of plain text. */
  onLimited?: (c: Context<E>, next: Next, decision: Decision) => Response | Promise<Response | void>
}

/** What the servers of Node, Bun and Deno pass to `app.fetch`. */
interface Bindings {
  server?: Bindings
  incoming?: IncomingMessage
  requestIP?(request: Request): { address: string } | null
  remoteAddr?: { hostname: string }
}

const PROXIES = 'the number of proxies in front of the app, as in { trustProxy: 1 }, or their addresses'

function peerOf<E extends Env>(c: Context<E>): string | undefined {
  const env = (c.env ?? {}) as Bindings
  const { incoming, remoteAddr } = env.server ?? env
  return (
    incoming?.socket.remoteAddress ??
    remoteAddr?.hostname ??
    (env.server ?? env).requestIP?.(c.req.raw)?.address
  )
}

function trustOf(trustProxy: RateLimitOptions['trustProxy']): Trust | undefined {
  if (!trustProxy) return undefined
  if (typeof trustProxy === 'number') {
    const hops = requireInteger('trustProxy', trustProxy)
    return (_address, hop) => hop < hops
  }
  try {
    return proxyAddr.compile([trustProxy].flat().flatMap((list) => list.trim().split(/\s*,\s*/)))
  } catch {
    throw badArgument('trustProxy', PROXIES, trustProxy)
  }
}

const honoBehind = <E extends Env>(trust: Trust | undefined): Framework<[Context<E>]> => ({
  proxySetting: { name: "rateLimit's trustProxy", remedy: PROXIES },
  originOf(c) {
    const forwardedFor = c.req.header('x-forwarded-for')
    const request = { headers: { 'x-forwarded-for': forwardedFor }, socket: { remoteAddress: peerOf(c) } }
    return {
      addresses: trust
        ? proxyAddr.all(request as unknown as IncomingMessage, trust).reverse()
        : [request.socket.remoteAddress],
      hasForwardingHeaders: (forwardedFor ?? c.req.header('forwarded')) !== undefined,
      // `rateLimit` has refused that.
      isBlind: false,
    }
  },
  // Without a response `c.res` makes up a 200, and Hono goes on to answer 500.
  statusOf: (c) => (c.finalized ? c.res.status : 500),
  publish(decision, headers, c) {
    c.set('rateLimit', decision)
    for (const name in headers) c.header(name, headers[name])
  },
})

/**
 * Middleware for Hono that answers 429 once the limiter refuses.
 * @example app.post('/login', rateLimit(logins, { count: 'failed', trustProxy: 1 }), logIn)
 */
export function rateLimit<E extends Env = Env>(
  limiter: Limiter,
  options: RateLimitOptions<E> = {},
): MiddlewareHandler<E> {
  requireAdapterOptions(options, 'trustProxy')
  const trust = trustOf(options.trustProxy)
  if (trust && trustsAnyone(trust))
    throw badArgument('trustProxy', `${PROXIES}, and not everyone`, options.trustProxy)
  const requests = new RequestLimiter<[Context<E>]>(honoBehind<E>(trust), limiter, options)
  const { onLimited = (c) => c.text(REFUSAL_TEXT) } = options

  return async (c, next) => {
    let verdict
    try {
      verdict = await requests.decide(c)
    } catch (error) {
      throw asError(error)
    }
    if (verdict === undefined) return next()
    if (verdict.decision.allowed) {
      await next()
    } else {
      c.status(429)
      const refusal = await onLimited(c, next, verdict.decision)
      if (refusal) c.res = refusal
    }
    // A Response that was not made through the context lacks the headers that were set on it.
    if (c.finalized && !c.res.headers.has('ratelimit-policy')) requests.publish(c)
    // Before the response leaves, since a serverless process may be frozen after that.
    if (verdict.settle) await verdict.settle()
  }
}
