import { offAbort, onAbort } from '../../base/abort.js'
import { wait } from '../../base/wait.js'
import { awaitingFunctions } from '../../client/async-stack.js'
import { callChain, hiddenFrames, type Frame } from '../../client/call-chain.js'
import type { LockDeps } from './backend.js'
import { LockHold } from './hold.js'
import { kindOf, upgradeRefused } from './holder.js'
import type { LockTerms, WaitOptions } from './options.js'
import type { Refusal } from './request.js'
import { Share } from './share.js'

/** Work that holds the lock, and in whose async context a call was made. */
export interface ContextHolder {
  readonly frame: Frame
  readonly share: Share
  /** A cache loader lies between the two. Other callers share a loader, so it owns nobody's locks. */
  readonly isBehindLoader: boolean
}

const FIRST_LOOK_MS = 4
const WARN_AFTER_MS = 1000
const USE_RUN =
  'If the call is part of that work, wrap it in the `run` that the work was given, or give both the same `owner`. ' +
  'Code that is compiled for ES2016 or older has no real `await`, and always needs one of them'

/** Innermost first. */
export function holdersInContext({ lifecycle }: LockDeps, name: string): ContextHolder[] {
  const holders: ContextHolder[] = []
  const collect = (frames: readonly Frame[], isBehindLoader: boolean) => {
    for (const frame of frames) {
      const { runner, subject } = frame
      if (runner !== lifecycle || !(subject instanceof LockHold)) continue
      const share = subject.shareOf(name)
      if (share) holders.push({ frame, share, isBehindLoader })
    }
  }
  collect(callChain(), false)
  collect(hiddenFrames(), true)
  return holders
}

/**
 * A call that was made in a holder's async context. That only says that it may be the holder's own: it re-enters if the
 * holder awaits it, now or later, and is a rival until then.
 */
export class NestedCall {
  constructor(
    private readonly deps: LockDeps,
    private readonly holders: readonly ContextHolder[],
    private readonly name: string,
    private readonly terms: LockTerms,
    private readonly waiting: WaitOptions,
  ) {}

  async enter(queueAsRival: (waiting: WaitOptions) => Promise<Share | Refusal>): Promise<Share | Refusal> {
    const awaiting = this.findAwaiting(await awaitingFunctions())
    if (awaiting) return await this.reenter(awaiting)

    const { clock } = this.deps
    const { waiting } = this
    const { signal } = waiting
    const rivalry = new AbortController()
    const abort = () => rivalry.abort(signal?.reason)
    signal?.throwIfAborted()
    onAbort(signal, abort)
    const rival = queueAsRival({ ...waiting, signal: rivalry.signal })
    let isSettled = false
    let isRefused = false
    let onSettled = () => {}
    const settle = () => {
      isSettled = true
      offAbort(signal, abort)
      onSettled()
    }
    rival.then((outcome) => {
      isRefused = !(outcome instanceof Share)
      settle()
    }, settle)

    const since = clock.monotonic()
    for (let waitedMs = 0; !isSettled && this.isInHoldersContext;) {
      // Each pause is as long as all before it. One ends at the time of the warning.
      const longestMs = waitedMs < WARN_AFTER_MS ? WARN_AFTER_MS - waitedMs : WARN_AFTER_MS
      const pauseMs = Math.min(Math.max(FIRST_LOOK_MS, waitedMs), longestMs)
      await wait<void>(clock, pauseMs, [], (resume) => void (onSettled = resume))
      const holder = this.findAwaiting(await awaitingFunctions())
      // The holder may have begun to await the call since the look before.
      if (isSettled && !isRefused) break
      if (holder) {
        rivalry.abort()
        // The grant of a shared lock may be past the point at which an abort stops it.
        rival.then((late) => (late instanceof Share ? late.leave() : undefined)).catch(() => {})
        return await this.reenter(holder)
      }
      waitedMs = clock.monotonic() - since
      if (!isSettled && waitedMs >= WARN_AFTER_MS && this.isInHoldersContext) this.warn()
    }

    const outcome = await rival
    return outcome instanceof Share || !this.isInHoldersContext ? outcome : this.deadlock()
  }

  private warn(): void {
    const problem = `A call for the lock "${this.name}" came from the context of work that holds it, and waits as a rival`
    this.deps.events.warn('HOLDFAST_NOT_REENTERED', `${problem}. ${USE_RUN}`)
  }

  private deadlock(): Refusal {
    const reason = `it is held by the work from whose context this call came. ${USE_RUN}`
    return { code: 'DEADLOCK', name: this.name, reason }
  }

  private get isInHoldersContext(): boolean {
    return this.holders.some(({ frame }) => frame.isRunning)
  }

  private mayShareWith({ share, isBehindLoader }: ContextHolder): boolean {
    const { owner } = this.terms
    return !isBehindLoader && (owner === undefined || owner === share.request.terms.owner)
  }

  /**
   * The holder that awaits the call, and that the call either joins or would wait for. That is the innermost, unless it is
   * a `run` of outer work in a re-entry: the re-entry has the turn, so the call must go below it.
   */
  private findAwaiting(awaiting: Set<unknown>): ContextHolder | undefined {
    const { mode, owner } = this.terms
    const [innermost, ...outer] = this.holders.filter((holder) => {
      if (!holder.frame.isRunning || !awaiting.has(holder.frame.markerName)) return false
      const held = holder.share.request.terms
      const redisMayAdmit =
        (owner !== undefined && owner === held.owner) ||
        (mode !== 'exclusive' && kindOf(mode) === kindOf(held.mode))
      return this.mayShareWith(holder) || !redisMayAdmit
    })
    return outer.reduce((found, next) => (next.share.isBelow(found!.share) ? next : found), innermost)
  }

  private async reenter(holder: ContextHolder): Promise<Share | Refusal> {
    const { name, terms, waiting } = this
    const { loss, terms: held } = holder.share.request
    waiting.signal?.throwIfAborted()
    if (loss) throw loss
    if (!this.mayShareWith(holder)) {
      const stranger = holder.isBehindLoader ? 'a cache loader, which other callers share,' : 'another owner'
      const reason = `it is held by work that waits for this call, and ${stranger} cannot re-enter it`
      return { code: 'DEADLOCK', name, reason }
    }
    if (held.mode !== 'exclusive' && kindOf(held.mode) !== kindOf(terms.mode)) throw upgradeRefused(name)

    // The `run` of outer work was used in a re-entry, which has the turn and may be waiting for this call unseen.
    const isBehindOwnContext = () =>
      this.holders.some(({ frame, share }) => frame.isRunning && share.isBelow(holder.share))
    const { clock } = this.deps
    const warning = isBehindOwnContext()
      ? clock.setTimer(WARN_AFTER_MS, () => isBehindOwnContext() && this.warn())
      : undefined
    try {
      const share = await holder.share.reenter(clock, waiting)
      if (share) return share
    } finally {
      warning?.cancel()
    }
    if (isBehindOwnContext()) return this.deadlock()
    return { code: 'LOCK_TIMEOUT', name, reason: 'another task of the same owner is inside it' }
  }
}
