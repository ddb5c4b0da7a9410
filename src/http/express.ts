import type { NextFunction, Request, Response } from 'express'
import type { Decision } from '../patterns/limiter/decision.js'
import type { Limiter } from '../patterns/limiter/types.js'
import { EXPRESS, settleOnFinish } from './frameworks.js'
import {
  asError,
  REFUSAL_TEXT,
  RequestLimiter,
  requireAdapterOptions,
  type RequestOptions,
} from './request-limiter.js'

declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- Express's request can be extended only here
  namespace Express {
    interface Request {
      /** The decision of the last `rateLimit` that this request met. */
      rateLimit?: Decision
    }
  }
}

type Args = [req: Request, res: Response]

export interface RateLimitOptions extends RequestOptions<Args> {
  /** Answers a refused request. The status 429 and the headers are set already. Default: a line of plain text. */
  onLimited?: (req: Request, res: Response, next: NextFunction, decision: Decision) => unknown
}

/** Generic, so that the handlers after it keep the types of their route's parameters. */
export type RateLimitHandler = <Params>(req: Request<Params>, res: Response, next: NextFunction) => void

function sendRefusal(_req: Request, res: Response): void {
  res.type('text/plain').send(REFUSAL_TEXT)
}

/**
 * Middleware for Express 4 and 5 that answers 429 once the limiter refuses.
 * @example app.use('/login', rateLimit(limiter('login', { limit: 5, per: '1m' }), { count: 'failed' }))
 */
export function rateLimit(limiter: Limiter, options: RateLimitOptions = {}): RateLimitHandler {
  requireAdapterOptions(options)
  const requests = new RequestLimiter<Args>(EXPRESS, limiter, options)
  const { onLimited = sendRefusal } = options

  async function handle(req: Request, res: Response, next: NextFunction): Promise<void> {
    try {
      const verdict = await requests.decide(req, res)
      if (verdict?.decision.allowed === false) {
        // Another middleware, such as a timeout, may have answered meanwhile.
        if (!res.headersSent) await onLimited(req, res.status(429), next, verdict.decision)
        return
      }
      if (verdict) settleOnFinish(verdict, res)
    } catch (error) {
      return next(asError(error))
    }
    next()
  }

  // Express 4 does not look at a handler's promise.
  return (req, res, next) => void handle(req as Request, res, next)
}
