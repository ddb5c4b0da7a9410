import { badArgument, requireFunction, requireInteger, requireOptions } from '../base/arguments.js'
import { systemClock } from '../base/clock.js'
import { hasCode, HoldfastError } from '../base/errors.js'
import type { Decision } from '../patterns/limiter/decision.js'
import { resolveRules, type Rule } from '../patterns/limiter/rule.js'
import { WARN, type Limiter, type LimiterKey } from '../patterns/limiter/types.js'
import { addressKey, keyOf, requireSubnet, type AddressOptions } from './address.js'
import { headersOf, type HeaderOptions } from './headers.js'

type FromRequest<Args extends unknown[], Value> = (...args: Args) => Value | Promise<Value>

/** What `rateLimit` takes in every framework. `Args` are what that framework gives its handlers. */
export interface RequestOptions<Args extends unknown[]> extends AddressOptions, HeaderOptions {
  /** Whose allowance the request uses. An empty key is an error. Default: the client's address. */
  key?: FromRequest<Args, LimiterKey | undefined>
  /** Lets a request through uncounted. */
  skip?: FromRequest<Args, boolean | undefined>
  /** Default: `1`. */
  cost?: number | FromRequest<Args, number>
  /** The rules for this request, such as those of the user's plan. Default: the limiter's. */
  rule?: Rule | readonly Rule[] | FromRequest<Args, Rule | readonly Rule[] | undefined>
  /**
   * Which responses count: `'failed'` for a status of 400 or more, or a function that is asked once there is a response.
   * Every request is charged first and refunded afterwards, so parallel attempts find no gap. Default: `'all'`.
   */
  count?: 'all' | 'failed' | FromRequest<Args, boolean>
}

/** Where a request came from, by the framework's proxy setting. */
export interface Origin {
  /** From the client through the trusted proxies to the socket's peer. */
  readonly addresses: readonly (string | undefined)[]
  readonly hasForwardingHeaders: boolean
  /** The setting takes anyone's word for the address. */
  readonly isBlind: boolean
}

/** What differs from one framework to the next. The first of `Args` is an object that lasts for one request. */
export interface Framework<Args extends unknown[]> {
  /** For messages: what the proxy setting is called, and what to set it to. */
  readonly proxySetting: { readonly name: string; readonly remedy: string }
  originOf(...args: Args): Origin
  statusOf(...args: Args): number
  /** Shows the decision to the handlers, and sets the headers unless the response has left. */
  publish(decision: Decision, headers: Record<string, string>, ...args: Args): void
}

export interface Verdict {
  readonly decision: Decision
  /** Refunds the charge if the response does not count. To be called once there is a response. It never rejects. */
  readonly settle: (() => Promise<void>) | undefined
}

const REQUEST_OPTIONS = ['key', 'skip', 'cost', 'rule', 'count', 'legacyHeaders', 'ipv6Subnet']
export const REFUSAL_TEXT = 'Too many requests. Try again later.\n'

/** Stacked limiters share two headers, so each one writes them for all. Registered, as they may come from either build. */
const DECISIONS = Symbol.for('holdfast.decisions')

/** Given a falsy value or `'route'`, a framework's `next` would let the request through. */
export function asError(thrown: unknown): Error {
  return typeof thrown === 'object' && thrown !== null
    ? (thrown as Error)
    : new Error(`A function given to rateLimit threw ${String(thrown)}`)
}

/** Checks the arguments of an adapter's `rateLimit` as far as they are not the `RequestLimiter`'s. */
export function requireAdapterOptions(options: { onLimited?: unknown }, ...own: string[]): void {
  requireOptions('the options of rateLimit', options, [...REQUEST_OPTIONS, 'onLimited', ...own])
  if (options.onLimited !== undefined) requireFunction('onLimited', options.onLimited)
}

/** Charges a request to a limiter. An adapter adds how its framework goes on, refuses and fails. */
export class RequestLimiter<Args extends [object, ...unknown[]]> {
  private readonly isCounted: FromRequest<Args, boolean> | undefined
  private readonly ipv6Subnet: number

  constructor(
    private readonly framework: Framework<Args>,
    private readonly limiter: Limiter,
    private readonly options: RequestOptions<Args>,
  ) {
    if (typeof limiter?.take !== 'function')
      throw badArgument('limiter', 'made by limiter(name, rule)', limiter)
    const { key, skip, cost = 1, rule, count = 'all' } = options
    if (key !== undefined) requireFunction('key', key)
    if (skip !== undefined) requireFunction('skip', skip)
    if (typeof cost !== 'function') requireInteger('cost', cost)
    if (typeof rule !== 'function' && rule !== undefined) resolveRules(limiter.name, rule)
    if (typeof count === 'function') this.isCounted = count
    else if (count === 'failed') this.isCounted = (...args) => framework.statusOf(...args) >= 400
    else if (count !== 'all') throw badArgument('count', "'all', 'failed' or a function", count)
    this.ipv6Subnet = requireSubnet(options.ipv6Subnet)
  }

  /** Gives nothing for a request that is skipped. */
  async decide(...args: Args): Promise<Verdict | undefined> {
    const { limiter, isCounted } = this
    const { key, skip, cost = 1, rule } = this.options
    if (skip && (await skip(...args))) return undefined
    const who = (key ? await key(...args) : this.addressKeyOf(args)) as LimiterKey
    const terms = {
      cost: typeof cost === 'function' ? requireInteger('cost', await cost(...args)) : cost,
      rule: typeof rule === 'function' ? await rule(...args) : rule,
    }
    const decision = await limiter.take(who, terms.rule === undefined ? terms.cost : terms)
    const request = args[0] as { [DECISIONS]?: Decision[] }
    ;(request[DECISIONS] ??= []).push(decision)
    this.publish(...args)
    if (!isCounted || !decision.allowed) return { decision, settle: undefined }

    const lapsesAt = systemClock.monotonic() + decision.resetAfterMs
    async function settle(): Promise<void> {
      try {
        // Once time has given this charge back, a refund would take away a later request's.
        if ((await isCounted!(...args)) || systemClock.monotonic() >= lapsesAt) return
        await limiter.refund(who, { decision })
      } catch (error) {
        // The response is made, so there is nobody to hand the error to.
        if (hasCode(error, 'CLOSED')) return
        limiter[WARN](
          'HOLDFAST_REFUND_FAILED',
          `A request stays counted because of an error: ${String(error)}`,
        )
      }
    }
    return { decision, settle }
  }

  /** Sets the headers of every decision that the request has met. */
  publish(...args: Args): void {
    const decisions = (args[0] as { [DECISIONS]: Decision[] })[DECISIONS]
    this.framework.publish(decisions.at(-1)!, headersOf(decisions, this.options.legacyHeaders), ...args)
  }

  private addressKeyOf(args: Args): string {
    const { framework, ipv6Subnet } = this
    const { addresses, hasForwardingHeaders, isBlind } = framework.originOf(...args)
    const { name, remedy } = framework.proxySetting
    if (isBlind) {
      const fault = `With ${name} set to trust everyone, any client can choose its address and escape the rate limit`
      throw new HoldfastError('MISCONFIGURED', `${fault}. Set it to ${remedy}; or give rateLimit a key.`)
    }
    if (hasForwardingHeaders && addresses.length === 1) {
      const fault = `A request came with forwarding headers, but ${name} does not make them count`
      const effect = 'If the app is behind a proxy, all its clients share one rate limit'
      this.limiter[WARN]('HOLDFAST_UNTRUSTED_PROXY', `${fault}. ${effect}: set it to ${remedy}.`)
    }
    return keyOf(addresses[0], ipv6Subnet) ?? addressKey(addresses, { ipv6Subnet })
  }
}
