import type { NextFunction, Request, Response } from 'express'
import { badArgument, requireFunction, requireInteger, requireOptions } from '../base/arguments.js'
import { systemClock } from '../base/clock.js'
import { hasCode, HoldfastError } from '../base/errors.js'
import type { Decision } from '../patterns/limiter/decision.js'
import { resolveRules, type Rule } from '../patterns/limiter/rule.js'
import { WARN, type Limiter, type LimiterKey } from '../patterns/limiter/types.js'
import { addressKey, keyOf, requireSubnet, type AddressOptions } from './address.js'
import { rateLimitHeaders, type HeaderOptions } from './headers.js'

declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- Express's request can be extended only here
  namespace Express {
    interface Request {
      /** The decision of the last `rateLimit` that this request met. */
      rateLimit?: Decision
    }
  }
}

type FromRequest<Value> = (req: Request, res: Response) => Value | Promise<Value>

export interface RateLimitOptions extends AddressOptions, HeaderOptions {
  /** Whose allowance the request uses. An empty key is an error. Default: the client's address. */
  key?: FromRequest<LimiterKey | undefined>
  /** Lets a request through uncounted. */
  skip?: FromRequest<boolean | undefined>
  /** Default: `1`. */
  cost?: number | FromRequest<number>
  /** The rules for this request, such as those of the user's plan. Default: the limiter's. */
  rule?: Rule | readonly Rule[] | FromRequest<Rule | readonly Rule[] | undefined>
  /**
   * Which responses count: `'failed'` for a status of 400 or more, or a function that is asked once the response is sent.
   * Every request is charged first and refunded afterwards, so parallel attempts find no gap. Default: `'all'`.
   */
  count?: 'all' | 'failed' | FromRequest<boolean>
  /** Answers a refused request. The status 429 and the headers are set already. Default: a line of plain text. */
  onLimited?: (req: Request, res: Response, next: NextFunction, decision: Decision) => unknown
}

/** Generic, so that the handlers after it keep the types of their route's parameters. */
export type RateLimitHandler = <Params>(req: Request<Params>, res: Response, next: NextFunction) => void

const OPTIONS = ['key', 'skip', 'cost', 'rule', 'count', 'onLimited', 'legacyHeaders', 'ipv6Subnet']

/** Stacked limiters share two headers, so each one writes them for all. */
const decisionsByResponse = new WeakMap<Response, Decision[]>()

function checkProxySetting(req: Request, limiter: Limiter): void {
  const trust: unknown = req.app.get('trust proxy')
  const remedy =
    "the number of proxies in front of the app, as in app.set('trust proxy', 1), or their addresses"
  if (trust === true) {
    const fault =
      "With 'trust proxy' set to true, any client can choose its address and escape the rate limit"
    throw new HoldfastError('MISCONFIGURED', `${fault}. Set it to ${remedy}; or give rateLimit a key.`)
  }
  if (!trust && (req.headers['x-forwarded-for'] ?? req.headers.forwarded) !== undefined) {
    const fault = "A request came with forwarding headers, but 'trust proxy' is not set"
    const effect = 'If the app is behind a proxy, all its clients share one rate limit'
    limiter[WARN]('HOLDFAST_UNTRUSTED_PROXY', `${fault}. ${effect}: set it to ${remedy}.`)
  }
}

function countedBy(count: RateLimitOptions['count'] = 'all'): FromRequest<boolean> | undefined {
  if (typeof count === 'function') return count
  if (count === 'failed') return (_req, res) => res.statusCode >= 400
  if (count === 'all') return undefined
  throw badArgument('count', "'all', 'failed' or a function", count)
}

/** Given a falsy value or `'route'`, `next` would let the request through. */
function asError(thrown: unknown): unknown {
  return typeof thrown === 'object' && thrown !== null
    ? thrown
    : new Error(`A function given to rateLimit threw ${String(thrown)}`)
}

function sendRefusal(_req: Request, res: Response): void {
  res.type('text/plain').send('Too many requests. Try again later.\n')
}

/**
 * Middleware for Express 4 and 5 that answers 429 once the limiter refuses.
 * @example app.use('/login', rateLimit(limiter('login', { limit: 5, per: '1m' }), { count: 'failed' }))
 */
export function rateLimit(limiter: Limiter, options: RateLimitOptions = {}): RateLimitHandler {
  if (typeof limiter?.take !== 'function')
    throw badArgument('limiter', 'made by limiter(name, rule)', limiter)
  requireOptions('the options of rateLimit', options, OPTIONS)
  const { key, skip, cost = 1, rule, onLimited = sendRefusal } = options
  for (const [name, value] of Object.entries({ key, skip, onLimited })) {
    if (value !== undefined) requireFunction(name, value)
  }
  if (typeof cost !== 'function') requireInteger('cost', cost)
  if (typeof rule !== 'function' && rule !== undefined) resolveRules(limiter.name, rule)
  const isCounted = countedBy(options.count)
  const ipv6Subnet = requireSubnet(options.ipv6Subnet)
  const headerOptions = { legacyHeaders: options.legacyHeaders }

  function defaultKey(req: Request): string {
    checkProxySetting(req, limiter)
    // `req.ips` runs from the client through the trusted proxies.
    return keyOf(req.ip, ipv6Subnet) ?? addressKey([...req.ips, req.socket.remoteAddress], { ipv6Subnet })
  }

  async function refundUnlessCounted(
    req: Request,
    res: Response,
    refund: () => Promise<void>,
  ): Promise<void> {
    try {
      if (!(await isCounted!(req, res))) await refund()
    } catch (error) {
      // The response is gone, so there is nobody to hand the error to.
      if (hasCode(error, 'CLOSED')) return
      limiter[WARN]('HOLDFAST_REFUND_FAILED', `A request stays counted because of an error: ${String(error)}`)
    }
  }

  /** Gives whether the request may go on. */
  async function admit(req: Request, res: Response, next: NextFunction): Promise<boolean> {
    if (skip && (await skip(req, res))) return true
    const who = (key ? await key(req, res) : defaultKey(req)) as LimiterKey
    const terms = {
      cost: typeof cost === 'function' ? requireInteger('cost', await cost(req, res)) : cost,
      rule: typeof rule === 'function' ? await rule(req, res) : rule,
    }
    const decision = await limiter.take(who, terms.rule === undefined ? terms.cost : terms)
    req.rateLimit = decision
    // Another middleware, such as a timeout, may have answered meanwhile.
    if (res.headersSent) return decision.allowed

    const decisions = [...(decisionsByResponse.get(res) ?? []), decision]
    decisionsByResponse.set(res, decisions)
    res.set(rateLimitHeaders(decisions, headerOptions))
    if (!decision.allowed) {
      await onLimited(req, res.status(429), next, decision)
    } else if (isCounted) {
      const lapsesAt = systemClock.monotonic() + decision.resetAfterMs
      const refund = async () => {
        // Once time has given this charge back, a refund would take away a later request's.
        if (systemClock.monotonic() < lapsesAt) await limiter.refund(who, { ...terms, decision })
      }
      // Not on 'close': a client must not get an attempt back by hanging up.
      res.once('finish', () => void refundUnlessCounted(req, res, refund))
    }
    return decision.allowed
  }

  // Express 4 does not look at a handler's promise.
  return (req, res, next) => {
    admit(req as Request, res, next).then(
      (mayGoOn) => mayGoOn && next(),
      (error: unknown) => next(asError(error)),
    )
  }
}
