import type { ServerResponse } from 'node:http'
import {
  HttpException,
  HttpStatus,
  Inject,
  mixin,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common'
import { HoldfastError } from '../base/errors.js'
import type { Holdfast } from '../connect.js'
import { EXPRESS, FASTIFY, settleOnFinish, type FastifyReply } from '../http/frameworks.js'
import {
  REFUSAL_TEXT,
  RequestLimiter,
  requireAdapterOptions,
  type RequestOptions,
} from '../http/request-limiter.js'
import type { Decision } from '../patterns/limiter/decision.js'
import type { LimiterFactory } from '../patterns/limiter/types.js'
import { HOLDFAST } from './module.js'

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the platform is not known where a decorator is written
type Args = [request: any, response: any]

export interface RateLimitOptions extends RequestOptions<Args> {
  /** Throws the exception for a refused request. The headers are set already. Default: an `HttpException` of 429. */
  onLimited?: (...args: [...Args, decision: Decision]) => unknown
}

/**
 * A guard for a controller or a route, on Express or Fastify. `name` and `rules` are those of `limiter`.
 * @example \@RateLimit('login', { limit: 5, per: '15m' }, { count: 'failed' })
 */
export function RateLimit(
  name: string,
  rules: Parameters<LimiterFactory>[1],
  options: RateLimitOptions = {},
): ClassDecorator & MethodDecorator {
  requireAdapterOptions(options)

  class RateLimitGuard implements CanActivate {
    private readonly onExpress: RequestLimiter<Args>
    private readonly onFastify: RequestLimiter<Args>

    constructor(holdfast: Holdfast) {
      const limiter = holdfast.limiter(name, rules)
      this.onExpress = new RequestLimiter<Args>(EXPRESS, limiter, options)
      this.onFastify = new RequestLimiter<Args>(FASTIFY, limiter, options)
    }

    async canActivate(context: ExecutionContext): Promise<boolean> {
      if (context.getType() !== 'http') {
        const fault = `@RateLimit guards HTTP routes, and this is a call of the type '${context.getType()}'`
        throw new HoldfastError(
          'MISCONFIGURED',
          `${fault}. Call limiter.take there, or use @nestjs/throttler`,
        )
      }
      const [request, response] = context.getArgs<[object, ServerResponse | FastifyReply]>()
      const isFastify = 'raw' in response
      const verdict = await (isFastify ? this.onFastify : this.onExpress).decide(request, response)
      if (verdict?.decision.allowed === false) {
        await options.onLimited?.(request, response, verdict.decision)
        throw new HttpException(REFUSAL_TEXT.trim(), HttpStatus.TOO_MANY_REQUESTS)
      }
      if (verdict) settleOnFinish(verdict, isFastify ? response.raw : response)
      return true
    }
  }

  Inject(HOLDFAST)(RateLimitGuard, undefined, 0)
  // Nest tells guards apart by name, and `mixin` gives each one its own.
  return UseGuards(mixin(RateLimitGuard))
}
