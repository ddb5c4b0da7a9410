import { offAbort, onAbort } from '../../base/abort.js'
import { requireFunction, requireName, requireOptions } from '../../base/arguments.js'
import { hasCode, HoldfastError } from '../../base/errors.js'
import { wait } from '../../base/wait.js'
import { callChain, runInFrame } from '../../client/call-chain.js'
import type { Client } from '../../client/client.js'
import { DEFAULT_TTL_MS, parseTtl } from './options.js'
import { promptController } from './prompt-signal.js'
import type { ExclusiveLock, Hold, Leader, LeadOptions, LockWork } from './types.js'

const FIRST_PAUSE_MS = 1000
const LONGEST_PAUSE_MS = 30_000

/** Work that ends by throwing its signal's reason, as `fetch` and Node's timers do, has not failed. */
const isAbortBy = ({ aborted, reason }: AbortSignal, error: unknown) =>
  aborted && (error === reason || (error instanceof Error && error.cause === reason))

/** Stands for the lock until it is stopped, and runs the work once in each term. */
export function lead(
  { clock, events, lifecycle }: Client,
  acquire: ExclusiveLock['acquire'],
  name: string,
  work: LockWork<unknown>,
  options: LeadOptions = {},
): Leader {
  requireName('name', name)
  requireFunction('work', work)
  requireOptions('the options of lead', options, ['ttl'])
  const { ttl = DEFAULT_TTL_MS } = options
  parseTtl('ttl', ttl)
  lifecycle.admit()
  lifecycle.closing.throwIfAborted()

  const stopping = new AbortController()
  const close = () => stopping.abort(lifecycle.closing.reason)
  let termSignal: AbortSignal | undefined

  /** A term outlasts work that returns: what the work started may go on until the signal aborts. */
  async function serve(hold: Hold): Promise<void> {
    const term = promptController(() => void hold.signal.aborted)
    const signal = (termSignal = term.signal)
    const causes = [hold.signal, stopping.signal]
    const end = () => term.abort(causes.find(({ aborted }) => aborted)!.reason)
    for (const cause of causes) onAbort(cause, end)
    try {
      if (causes.some(({ aborted }) => aborted)) return end()
      await hold.run(async (context) => {
        try {
          await runInFrame(lifecycle, stopping, () => work({ ...context, signal }))
        } catch (error) {
          if (!isAbortBy(signal, error)) throw error
        }
      })
      await wait(clock, Infinity, [signal])
    } catch (error) {
      // A loss has an event of its own.
      if (!hold.signal.aborted || !hasCode(error, 'LOCK_LOST')) throw error
    } finally {
      for (const cause of causes) offAbort(cause, end)
      term.abort(new HoldfastError('LOCK_LOST', `Gave up the lock "${name}": the leader's work failed`))
      await hold.release()
    }
  }

  async function stand(): Promise<void> {
    const { signal } = stopping
    onAbort(lifecycle.closing, close)
    for (let pauseMs = 0; !signal.aborted;) {
      const startedAt = clock.monotonic()
      try {
        await serve(await acquire(name, { ttl, wait: Infinity, signal }))
      } catch (error) {
        if (isAbortBy(signal, error)) break
        report(error)
        const isRepeat = pauseMs > 0 && clock.monotonic() - startedAt < LONGEST_PAUSE_MS
        pauseMs = isRepeat ? Math.min(2 * pauseMs, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS
        await wait(clock, pauseMs, [signal])
      }
    }
    offAbort(lifecycle.closing, close)
  }

  function report(error: unknown): void {
    if (events.emit('leader:error', { name, error })) return
    const reason = error instanceof Error ? error.message : 'not an Error'
    events.warn('HOLDFAST_LEADER_FAILED', `The leader "${name}" failed: ${reason}. Listen to 'leader:error'`)
  }

  const standing = stand()
  return {
    get isLeader() {
      return termSignal?.aborted === false
    },
    async stop() {
      stopping.abort(new HoldfastError('CLOSED', `The leader "${name}" was stopped`))
      // Work that stops its own leader would wait for itself.
      if (!callChain().some(({ subject }) => subject === stopping)) await standing
    },
  }
}
