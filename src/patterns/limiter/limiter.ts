import { hash } from 'node:crypto'
import {
  badArgument,
  optionalSignal,
  requireInteger,
  requireName,
  requireOneOf,
  requireOptions,
} from '../../base/arguments.js'
import { parseDuration } from '../../base/duration.js'
import type { Client } from '../../client/client.js'
import type { Decision } from './decision.js'
import { Operation, type Action } from './operation.js'
import {
  CENTURY_MS,
  isCounted,
  isWindow,
  resolveRules,
  RULE_OPTIONS,
  type ResolvedRule,
  type Rule,
} from './rule.js'
import { LimiterStore, OUTAGE_POLICIES, type Call, type OutagePolicy } from './store.js'
import type { Limiter, LimiterFactory, LimiterKey, LimiterOptions } from './types.js'
import { WARN, type RefundOptions, type TakeOptions, type WaitOptions } from './types.js'
import { Waiters } from './waiters.js'

const LONGEST_PLAIN_KEY = 128
const TAKE_OPTIONS = ['cost', 'rule']
const WAIT_OPTIONS = [...TAKE_OPTIONS, 'signal', 'maxWait']
const REFUND_OPTIONS = [...TAKE_OPTIONS, 'decision']
const RESET = new Operation('reset', [], 0)

function optionsOf<Options extends TakeOptions>(
  call: string,
  given: number | Options,
  known: string[],
): Options {
  if (typeof given !== 'object') return { cost: given } as Options
  requireOptions(`the options of ${call}`, given, known)
  return given
}

function requireKey(key: unknown): string {
  if (typeof key === 'string') return requireName('key', key)
  if (typeof key === 'bigint' || Number.isSafeInteger(key)) return String(key)
  throw badArgument('key', 'a non-empty string or a whole number', key)
}

/** What a decision charged, and when it was known, on the monotonic clock. */
interface Charge {
  readonly operation: Operation
  readonly at: number
}

class NamedLimiter {
  private readonly keyPrefix: string
  private readonly plainTake: Operation
  private readonly hasWindow: boolean
  /** Not of a plain take from buckets, whose refund needs to know nothing. */
  private readonly charges = new WeakMap<Decision, Charge>()

  constructor(
    private readonly client: Client,
    private readonly store: LimiterStore,
    private readonly waiters: Waiters,
    readonly name: string,
    private readonly rules: readonly ResolvedRule[],
    readonly whenUnavailable: OutagePolicy,
  ) {
    // Encoded, so that no colon in a name can reach the keys of another limiter.
    this.keyPrefix = client.keys.of('limit', encodeURIComponent(name))
    this.plainTake = new Operation('take', rules, 1)
    this.hasWindow = rules.some(isWindow)
  }

  // Not async: that would add three turns of the microtask queue to every decision.
  readonly take: Limiter['take'] = (key, cost = 1) => {
    try {
      const operation =
        cost === 1 ? this.plainTake : this.operationOf('take', optionsOf('take', cost, TAKE_OPTIONS))
      const deciding = this.store.submit(this.callOf(key, operation)) as Promise<Decision>
      return cost === 1 && !this.hasWindow ? deciding : this.remember(operation, deciding)
    } catch (error) {
      return Promise.reject(error as Error)
    }
  }

  readonly peek: Limiter['peek'] = async (key, cost = 1) => {
    const operation = this.operationOf('peek', optionsOf('peek', cost, TAKE_OPTIONS))
    return (await this.store.submit(this.callOf(key, operation)))!
  }

  readonly wait: Limiter['wait'] = async (key, cost = 1) => {
    const options = optionsOf<WaitOptions>('wait', cost, WAIT_OPTIONS)
    const signal = optionalSignal('signal', options.signal)
    const maxWaitMs = parseDuration('maxWait', options.maxWait ?? Infinity, { zero: true, infinite: true })
    const call = this.callOf(key, this.operationOf('wait', options))
    signal?.throwIfAborted()
    return this.remember(call.operation, this.waiters.wait(call, Math.min(maxWaitMs, CENTURY_MS), signal))
  }

  readonly refund: Limiter['refund'] = async (key, cost = 1) => {
    const options = optionsOf<RefundOptions>('refund', cost, REFUND_OPTIONS)
    const { decision } = options
    const call = this.callOf(key, this.refundOf(options))
    if (call.operation.cost === 0 || decision?.allowed === false || decision?.limit === Infinity) return
    this.waiters.pacer.follow(call.key, call.operation)
    if (!decision?.degraded) await this.store.submit(call)
    const isLocal = decision ? decision.degraded : call.outage !== undefined
    if (isLocal) this.store.local.apply(call.key, call.operation)
  }

  readonly reset: Limiter['reset'] = async (key) => {
    const call = this.callOf(key, RESET)
    await this.store.submit(call)
    this.store.local.forget(call.key)
    this.waiters.pacer.follow(call.key, RESET)
    if (call.outage) throw call.outage
  }

  private async remember(operation: Operation, deciding: Promise<Decision>): Promise<Decision> {
    const decision = await deciding
    this.charges.set(decision, { operation, at: this.client.clock.monotonic() })
    return decision
  }

  private operationOf(action: Action, { cost = 1, rule }: TakeOptions): Operation {
    return new Operation(action, this.rulesFor(rule), requireInteger('cost', cost))
  }

  private refundOf({ decision, cost, rule }: RefundOptions): Operation {
    const charge = decision && this.charges.get(decision)
    // Any amount will do, since it is often a difference, and no more comes back than was used.
    const amount = requireInteger('cost', cost === undefined ? (charge?.operation.cost ?? 1) : cost, 0)
    if (!charge || rule !== undefined)
      return new Operation(decision ? 'revoke' : 'refund', this.rulesFor(rule), amount)

    const ageMs = this.client.clock.monotonic() - charge.at
    // A window that has let the charge go would give back a later one.
    const rules = charge.operation.rules.filter(
      (each, index) => isCounted(each) && (!isWindow(each) || ageMs < decision.rules[index]!.resetAfterMs),
    )
    // Redis's clock may be up to 1% slower.
    return new Operation('revoke', rules, amount, undefined, Math.floor(ageMs * 0.99))
  }

  private rulesFor(rule: TakeOptions['rule']): readonly ResolvedRule[] {
    return rule === undefined ? this.rules : resolveRules(this.name, rule)
  }

  private callOf(key: LimiterKey, operation: Operation): Call {
    const text = requireKey(key)
    this.client.lifecycle.admit()
    const suffix = text.length > LONGEST_PLAIN_KEY ? `#${hash('sha256', text, 'base64url')}` : `:${text}`
    return { limiter: this, key: this.keyPrefix + suffix, operation }
  }
}

/** A lone rule may carry the limiter's options too. */
function separate(given: Parameters<LimiterFactory>[1]): [Rule | readonly Rule[], LimiterOptions] {
  if (Array.isArray(given)) return [given, {}]
  requireOptions('rule', given, [...RULE_OPTIONS, 'whenUnavailable'])
  const { whenUnavailable, ...rule } = given as Rule & LimiterOptions
  return [rule, { whenUnavailable }]
}

export function createLimiter(client: Client): LimiterFactory {
  const store = new LimiterStore(client)
  const waiters = new Waiters(client, store)
  const warn = (code: string, message: string) => client.events.warn(code, message)

  return (name, given, options = {}) => {
    requireName('name', name)
    requireOptions('the options of limiter', options, ['whenUnavailable'])
    const [rules, inline] = separate(given)
    const chosen = options.whenUnavailable ?? inline.whenUnavailable ?? 'local'
    const policy = requireOneOf('whenUnavailable', chosen, OUTAGE_POLICIES)
    const limiter = new NamedLimiter(client, store, waiters, name, resolveRules(name, rules), policy)
    const { take, peek, wait, refund, reset } = limiter
    return { name, take, peek, wait, refund, reset, [WARN]: warn }
  }
}
