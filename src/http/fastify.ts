import type { FastifyReply, FastifyRequest, HookHandlerDoneFunction } from 'fastify'
import type { Decision } from '../patterns/limiter/decision.js'
import type { Limiter } from '../patterns/limiter/types.js'
import { FASTIFY, settleOnFinish } from './frameworks.js'
import {
  asError,
  REFUSAL_TEXT,
  RequestLimiter,
  requireAdapterOptions,
  type RequestOptions,
} from './request-limiter.js'

declare module 'fastify' {
  interface FastifyRequest {
    /** The decision of the last `rateLimit` that this request met. */
    rateLimit?: Decision
  }
}

type Args = [request: FastifyRequest, reply: FastifyReply]

export interface RateLimitOptions extends RequestOptions<Args> {
  /**
   * Answers a refused request as a handler would: it sends, returns a payload or throws. The status 429 and the headers
   * are set already. Default: a line of plain text.
   */
  onLimited?: (
    request: FastifyRequest,
    reply: FastifyReply,
    done: HookHandlerDoneFunction,
    decision: Decision,
  ) => unknown
}

export type RateLimitHook = (
  request: FastifyRequest,
  reply: FastifyReply,
  done: HookHandlerDoneFunction,
) => void

/**
 * A hook for Fastify 5 that answers 429 once the limiter refuses. For `onRequest`, or `preHandler` if it needs the body.
 * @example app.post('/login', { onRequest: rateLimit(logins, { count: 'failed' }) }, logIn)
 */
export function rateLimit(limiter: Limiter, options: RateLimitOptions = {}): RateLimitHook {
  requireAdapterOptions(options)
  const requests = new RequestLimiter<Args>(FASTIFY, limiter, options)
  const { onLimited = () => REFUSAL_TEXT } = options

  async function handle(
    request: FastifyRequest,
    reply: FastifyReply,
    done: HookHandlerDoneFunction,
  ): Promise<void> {
    try {
      const verdict = await requests.decide(request, reply)
      if (verdict?.decision.allowed === false) {
        // Another hook, such as a timeout, may have answered meanwhile.
        if (reply.sent) return
        const payload = await onLimited(request, reply.code(429), done, verdict.decision)
        if (payload !== undefined && !reply.sent) reply.send(payload)
        return
      }
      if (verdict) settleOnFinish(verdict, reply.raw)
    } catch (error) {
      return done(asError(error))
    }
    done()
  }

  // Not an async hook: once that resolves, Fastify runs the handler of any request whose refusal is still being sent.
  return (request, reply, done) => void handle(request, reply, done)
}
