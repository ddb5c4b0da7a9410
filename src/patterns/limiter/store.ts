import { hasCode, HoldfastError } from '../../base/errors.js'
import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { decisionOf, READINGS_PER_RULE, type Decision, type Readings } from './decision.js'
import { LocalStore } from './local-store.js'
import type { Operation } from './operation.js'
import { applyOperations, FOREIGN, NO_TICKET, OFF_CALENDAR, readingsOf } from './script.js'

export const OUTAGE_POLICIES = ['local', 'allow', 'deny'] as const

export type OutagePolicy = (typeof OUTAGE_POLICIES)[number]

/** An outage may meet any number of keys, so their windows are kept small. */
const EXACT_ENTRIES_IN_OUTAGE = 16

/** One operation on one key. The fields after `operation` are filled in with the answer. */
export interface Call {
  readonly limiter: { readonly name: string; readonly whenUnavailable: OutagePolicy }
  readonly key: string
  readonly operation: Operation
  /** Why Redis did not answer. */
  outage?: HoldfastError
  /** For a wait. */
  ticket?: number
  /** Redis's time, if the calendars were reckoned for another. */
  serverTime?: number
}

type Answer = Decision | undefined

/** Carries the operations of all an instance's limiters out in Redis, each at most once, and answers for it in an outage. */
export class LimiterStore {
  /** It remembers from one outage to the next. */
  readonly local: LocalStore
  private readonly batcher: Batcher<Call, Answer | Promise<Answer>>
  /** How far Redis's clock is ahead. Learned only when it is so far off that a calendar misses it. */
  private clockOffsetMs = 0
  private readonly redisClock = {
    now: () => this.client.clock.now() + this.clockOffsetMs,
    monotonic: () => this.client.clock.monotonic(),
  }

  constructor(private readonly client: Client) {
    this.local = new LocalStore(this.redisClock, EXACT_ENTRIES_IN_OUTAGE)
    this.batcher = client.batcher((calls) => this.send(calls))
  }

  /** Only a take, a peek and a wait get a decision. */
  submit(call: Call): Promise<Answer> {
    const { rules, counted } = call.operation
    // One with no rules at all is about the key itself, or its block.
    if (counted.length === 0 && rules.length > 0) return Promise.resolve(this.decide(call, []))
    return this.batcher.add(call.key, call) as Promise<Answer>
  }

  report({ limiter: { name } }: Call, { allowed, degraded, retryAfterMs }: Decision): void {
    if (allowed) this.client.events.emit('limiter:allowed', { name, degraded })
    else this.client.events.emit('limiter:refused', { name, degraded, retryAfterMs })
  }

  private send(calls: Call[]): Promise<(Answer | Promise<Answer>)[]> {
    const keys = calls.map(({ key }) => key)
    const operations = calls.map(({ operation, serverTime }) => operation.encode(this.redisClock, serverTime))
    while (operations.length > 1 && operations.at(-1) === operations.at(-2)) operations.pop()

    return this.client.query(applyOperations, keys, operations).then(
      (replies) => calls.map((call, index) => this.read(call, readingsOf(call.operation, replies[index]!))),
      (error: unknown) => {
        if (!hasCode(error, 'UNAVAILABLE')) throw error
        return calls.map((call) => this.decideAlone(call, error))
      },
    )
  }

  private read(call: Call, readings: Readings): Answer | Promise<Answer> {
    if (readings[0] === FOREIGN) return Promise.reject(foreignKey(call))
    if (readings[0] !== OFF_CALENDAR) return this.decide(call, readings)
    call.serverTime = readings[1]!
    this.clockOffsetMs = call.serverTime - this.client.clock.now()
    return this.submit(call)
  }

  private decideAlone(call: Call, outage: HoldfastError): Answer {
    const { limiter, key, operation } = call
    call.outage = outage
    if (operation.action === 'revoke') this.local.block(key, 0)
    if (!operation.isQuestion) return undefined
    if (limiter.whenUnavailable === 'local') return this.decide(call, this.local.apply(key, operation))
    if (limiter.whenUnavailable === 'deny' && operation.effective.action === 'wait') return undefined
    const { timeoutMs } = this.client
    const readings = operation.counted.flatMap(({ capacity }) =>
      limiter.whenUnavailable === 'allow' ? [capacity, 0, 0, 0] : [0, timeoutMs, timeoutMs, timeoutMs],
    )
    return this.decide(call, readings)
  }

  private decide(call: Call, readings: Readings): Answer {
    const { operation } = call
    if (!operation.isQuestion) {
      // What the process took for a block may have been lifted, or have been only a spent allowance.
      if (readings[0] !== undefined) this.local.block(call.key, readings[0])
      return undefined
    }
    const decision = decisionOf(operation, readings, call.outage !== undefined)
    // An outage must not lift a block that this process has seen. A key with something left has none.
    if (operation.blockMs > 0 && !decision.degraded) {
      const { remaining, retryAfterMs } = decision
      this.local.block(call.key, remaining > 0 ? 0 : Math.min(retryAfterMs, operation.blockMs))
    }
    // A wait may ask many times, and is reported when it ends.
    if (operation.action === 'take') this.report(call, decision)
    else if (operation.effective.action === 'wait') {
      call.ticket = readings[operation.counted.length * READINGS_PER_RULE] ?? NO_TICKET
    }
    return decision
  }
}

// The key is not quoted, since it may be a token or an email address.
function foreignKey({ limiter }: Call): HoldfastError {
  const fault = `A key of the limiter ${JSON.stringify(limiter.name)} holds something else in Redis, or a newer format`
  return new HoldfastError('MISCONFIGURED', `${fault}. reset(key) deletes it.`)
}
