import { untilAborted } from '../../base/abort.js'
import { requireFunction } from '../../base/arguments.js'
import { hasCode, HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { unavailable } from '../../client/failures.js'
import { retry } from '../../client/retry.js'
import type { Codec, Uncacheable } from '../cache/codec.js'
import { DEFAULT_TTL_MS } from '../lock/options.js'
import type { Hold, Lock } from '../lock/types.js'
import { parseCall, type Call } from './options.js'
import type { Once, OnceWork } from './public.js'
import { Records, type Found } from './records.js'

/** Keeps a key apart from the user's own lock of that name. */
const LOCK_PREFIX = 'holdfast.once:'
const RENEW_MARK_EVERY_MS = DEFAULT_TTL_MS / 3
/** No codec reads it. */
const NO_PAYLOAD = ''

/** `keep` counts from when a successor can start: after a dead attempt's lease, or the pause that follows a restart. */
const markMs = ({ keepMs, ttlMs }: Call) => keepMs + 2 * Math.max(ttlMs, DEFAULT_TTL_MS)

/** Attempts take turns under a lock. Each leaves a mark before its work starts, and replaces it with the result. */
export function createOnce(client: Client, lock: Lock, codec: Codec): Once {
  const { clock, events, lifecycle, timeoutMs } = client
  const records = new Records(client)
  /** By token and key. A call that finds its own here has re-entered the lock. */
  const attempts = new Set<string>()

  async function once(call: Call, work: OnceWork<unknown>): Promise<unknown> {
    const { key, signal } = call
    requireFunction('work', work)
    lifecycle.admit()
    signal?.throwIfAborted()
    const startedAt = clock.monotonic()
    const deadline = startedAt + call.waitMs
    const closing = lifecycle.isInsideRunningWork() ? undefined : lifecycle.closing
    const ask = (send: () => Promise<Found>) => {
      const sendUnlessAborted = async () => (signal?.throwIfAborted(), await send())
      const until = Math.max(deadline, clock.monotonic() + timeoutMs)
      const asking = lifecycle.track(retry(client, sendUnlessAborted, { until, signal: closing }))
      return signal ? untilAborted(asking, signal) : asking
    }

    const read = () => records.read(call)
    const known = await ask(read)
    if (known[0] !== 'open') return resultOf(key, known)

    let hold: Hold
    try {
      const wait = Math.max(0, Math.ceil(deadline - clock.monotonic()))
      hold = await lock.acquire(LOCK_PREFIX + key, {
        ttl: `${call.ttlMs}ms`,
        wait,
        ...(signal && { signal }),
      })
    } catch (error) {
      // The lock may be busy after the work is done: with other waiters, or with a holder that then died.
      const latest = hasCode(error, 'LOCK_TIMEOUT') ? await ask(read) : known
      if (latest[0] === 'open') throw error
      return resultOf(key, latest)
    }
    const turn = `${hold.token} ${key}`
    if (attempts.has(turn)) {
      await hold.release()
      throw new HoldfastError('DEADLOCK', `The work of once("${key}") waits for a call with its own key`)
    }
    attempts.add(turn)
    const leave = () => (attempts.delete(turn), hold.release())
    let retrying: Promise<unknown> | undefined
    try {
      const attempt = client.nextId()
      const begin = () => records.begin(call, markMs(call), attempt)
      const found = await ask(begin)
      if (found[0] !== 'open') return resultOf(key, found)
      // A result may have come and gone during so long a wait.
      const mayHaveRun = found[1] || clock.monotonic() - startedAt >= call.keepMs
      const value = await run(hold, begin, ({ signal, token }) => work({ signal, token, mayHaveRun }))

      const payload = encode(key, value)
      const finish = () => records.finish(call, call.keepMs, payload)
      const first = await finish().catch(() => void (retrying = finishLater(call, finish)))
      // An attempt that overlapped with this one, after a lost lease, may have completed before it.
      const earlier = first?.[0] === 'done' && first[1] !== payload && codec.tryDecode(first[1])
      return earlier ? earlier.value : value
    } finally {
      // The lock stays until the record has landed, or a waiter would run the work again.
      if (retrying) void retrying.then(leave)
      else await leave()
    }
  }

  /** Keeps the mark for as long as the work runs. What the work returns counts even if the lease was lost. */
  async function run(
    hold: Hold,
    mark: () => Promise<Found>,
    work: (hold: Hold) => unknown,
  ): Promise<unknown> {
    const renewLater = () => clock.setTimer(RENEW_MARK_EVERY_MS, renew, { keepAlive: false })
    const renew = () => {
      if (lifecycle.hasEnded) return
      mark().catch(() => {})
      timer = renewLater()
    }
    let timer = renewLater()
    let hasStarted = false
    let completed: { value: unknown } | undefined
    try {
      await hold.run(async () => {
        hasStarted = true
        completed = { value: await work(hold) }
      })
    } catch (error) {
      if (!completed) throw hasStarted ? error : unavailable('the lease ended before the work could start')
    } finally {
      timer.cancel()
    }
    return completed!.value
  }

  async function finishLater({ key, keepMs }: Call, finish: () => Promise<Found>): Promise<void> {
    const until = clock.monotonic() + Math.max(keepMs, DEFAULT_TTL_MS)
    await retry(client, finish, { until, signal: lifecycle.ended }).catch((error: Error) => {
      const problem = `The work of once("${key}") completed but was not recorded, so it may run again`
      events.warn('HOLDFAST_ONCE_UNRECORDED', `${problem}: ${error.message}`)
    })
  }

  function encode(key: string, value: unknown): string {
    try {
      return codec.encode(value)
    } catch (error) {
      const { kind, message } = error as Uncacheable
      const problem = `The result of once("${key}") cannot be stored, so other callers get ALREADY_DONE`
      events.warn('HOLDFAST_UNCACHEABLE', `${problem}: ${message}`, `once ${kind}`)
      return NO_PAYLOAD
    }
  }

  function resultOf(key: string, found: Exclude<Found, ['open', boolean]>): unknown {
    if (found[0] === 'conflict')
      throw new HoldfastError('CONFLICT', `The key "${key}" was used with another fingerprint`)
    const decoded = codec.tryDecode(found[1])
    if (decoded) return decoded.value
    const lack =
      found[1] === NO_PAYLOAD ? 'could not be stored' : 'cannot be read with the `types` of this instance'
    throw new HoldfastError(
      'ALREADY_DONE',
      `The work of once("${key}") has completed, but its result ${lack}`,
    )
  }

  return async (key, work, options) => (await once(parseCall(key, options), work)) as never
}
