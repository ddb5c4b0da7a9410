import { requireFunction } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import { runInFrame } from '../../client/call-chain.js'
import type { Lifecycle } from '../../client/lifecycle.js'
import { promptController } from './prompt-signal.js'
import { leaveAll, type Share } from './share.js'
import type { Hold, LockContext, LockWork } from './types.js'

/** Makes its signal and its tokens only for work that asks: an AbortSignal costs as much as a command. */
class Context implements LockContext {
  declare readonly signal: AbortSignal
  declare readonly tokens: Record<string, number>
  readonly run: LockContext['run']
  readonly #hold: LockHold

  // On the instance, so that `{ ...context }` keeps them.
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: Context) {
      return this.#hold.signal
    },
  }
  static readonly #tokens: PropertyDescriptor = {
    enumerable: true,
    get(this: Context) {
      return Object.fromEntries(this.#hold.shares.map(({ request }) => [request.name, request.token]))
    },
  }

  constructor(
    hold: LockHold,
    readonly token: number,
  ) {
    this.#hold = hold
    // V8 makes a closure that is assigned to a field in its old generation, from where it would keep the whole call alive.
    this.run = hold.run.bind(hold)
    Object.defineProperty(this, 'signal', Context.#signal)
    Object.defineProperty(this, 'tokens', Context.#tokens)
  }
}

/** The locks that one call holds, and the subject of the frames in which its work runs. */
export class LockHold {
  private readonly context: LockContext
  private controller: AbortController | undefined
  /** The call itself, until it lets go, and each `run` that is under way. */
  private users = 1
  private releasing: Promise<boolean> | undefined
  private hasEnded = false
  private lossError: HoldfastError | undefined
  private readonly abort = (error: HoldfastError) => this.controller!.abort(error)

  constructor(
    private readonly lifecycle: Lifecycle,
    readonly shares: readonly Share[],
    firstName: string,
  ) {
    this.context = new Context(this, this.shareOf(firstName)!.request.token)
  }

  shareOf(name: string): Share | undefined {
    return this.shares.find((share) => share.request.name === name)
  }

  /** What befalls a lock after this call has ended concerns only the re-entries that outlive it. */
  get loss(): HoldfastError | undefined {
    if (!this.hasEnded) for (const { request } of this.shares) this.lossError ??= request.loss
    return this.lossError
  }

  get signal(): AbortSignal {
    if (this.controller) return this.controller.signal
    this.controller = promptController(() => void this.loss)
    if (this.loss) this.abort(this.loss)
    else if (!this.hasEnded) for (const { request } of this.shares) request.watch(this.abort)
    return this.controller.signal
  }

  /** Runs the work and gives up one use. The work's own error comes before a loss. */
  async runAndLeave<Result>(work: LockWork<Result>): Promise<Result> {
    let result: Result
    try {
      const { loss } = this
      if (loss) throw loss
      result = await runInFrame(this.lifecycle, this, () => work(this.context))
    } finally {
      await this.leave()
      this.settle()
    }
    const { loss } = this
    if (loss) throw new HoldfastError('LOCK_LOST', loss.message, { result, cause: loss.cause })
    return result
  }

  async run<Result>(work: LockWork<Result>): Promise<Result> {
    requireFunction('work', work)
    if (this.releasing || this.users === 0)
      throw this.loss ?? new HoldfastError('LOCK_LOST', 'This hold was released')
    this.users++
    return await this.runAndLeave(work)
  }

  /** What `acquire` gives. */
  expose(): Hold {
    const leave = async () => {
      await this.leave()
      this.settle()
      return this.loss === undefined
    }
    const release = () => (this.releasing ??= leave())
    return { ...this.context, release, [Symbol.asyncDispose]: async () => void (await release()) }
  }

  private leave(): Promise<unknown> | undefined {
    return --this.users === 0 ? leaveAll(this.shares) : undefined
  }

  /** After the release, whose reply may tell of a loss. */
  private settle(): void {
    if (this.users > 0) return
    this.lossError = this.loss
    this.hasEnded = true
    if (this.controller) for (const { request } of this.shares) request.unwatch(this.abort)
  }
}
