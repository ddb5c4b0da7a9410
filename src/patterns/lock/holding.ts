import { requireFunction } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import { runInFrame } from '../../client/call-chain.js'
import type { Lifecycle } from '../../client/lifecycle.js'
import type { Entry } from './entry.js'
import { promptController } from './prompt-signal.js'
import type { Hold, LockContext, LockWork } from './types.js'

/** Makes its signal and its tokens only for work that asks: an AbortSignal costs as much as a command. */
class Context implements LockContext {
  declare readonly signal: AbortSignal
  declare readonly tokens: Record<string, number>
  readonly #holding: Holding

  // On the instance, so that `{ ...context }` keeps them.
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: Context) {
      return this.#holding.signal
    },
  }
  static readonly #tokens: PropertyDescriptor = {
    enumerable: true,
    get(this: Context) {
      return Object.fromEntries(this.#holding.entries.map(({ grant }) => [grant.claim.name, grant.token]))
    },
  }

  constructor(
    holding: Holding,
    readonly token: number,
  ) {
    this.#holding = holding
    Object.defineProperty(this, 'signal', Context.#signal)
    Object.defineProperty(this, 'tokens', Context.#tokens)
  }
}

export function leaveAll(entries: readonly Entry[]): Promise<unknown> | undefined {
  if (entries.length === 1) return entries[0]!.leave()
  return Promise.all(entries.flatMap((entry) => entry.leave() ?? []))
}

/** The locks that one call holds. It is the subject of the frames in which their work runs. */
export class Holding {
  private readonly context: LockContext
  private controller: AbortController | undefined
  private abort: ((error: HoldfastError) => void) | undefined
  /** The call itself, until it releases, and each `run` that is under way. */
  private users = 1
  private hasEnded = false
  private lossError: HoldfastError | undefined

  constructor(
    private readonly lifecycle: Lifecycle,
    readonly entries: readonly Entry[],
    firstName: string,
  ) {
    this.context = new Context(this, this.entryOf(firstName)!.grant.token)
  }

  entryOf(name: string): Entry | undefined {
    return this.entries.find((entry) => entry.grant.claim.name === name)
  }

  /** What befalls a grant after this call has ended concerns only the re-entries that outlive it. */
  get loss(): HoldfastError | undefined {
    if (!this.hasEnded) for (const { grant } of this.entries) this.lossError ??= grant.loss
    return this.lossError
  }

  get signal(): AbortSignal {
    if (this.controller) return this.controller.signal
    const controller = (this.controller = promptController(() => void this.loss))
    this.abort = (error) => controller.abort(error)
    if (this.loss) this.abort(this.loss)
    else if (!this.hasEnded) for (const { grant } of this.entries) grant.watch(this.abort)
    return controller.signal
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

  asHold(): Hold {
    const { signal, token, tokens } = this.context
    let releasing: Promise<boolean> | undefined
    const leave = async () => {
      await this.leave()
      this.settle()
      return this.loss === undefined
    }
    const release = () => (releasing ??= leave())
    return {
      signal,
      token,
      tokens,
      release,
      run: async (work) => {
        requireFunction('work', work)
        if (releasing) throw this.loss ?? new HoldfastError('LOCK_LOST', 'This hold was released')
        this.users++
        return this.runAndLeave(work)
      },
      [Symbol.asyncDispose]: async () => void (await release()),
    }
  }

  private leave(): Promise<unknown> | undefined {
    return --this.users === 0 ? leaveAll(this.entries) : undefined
  }

  /** After the release, whose reply may tell of a loss. */
  private settle(): void {
    if (this.users > 0) return
    this.lossError = this.loss
    this.hasEnded = true
    if (this.abort) for (const { grant } of this.entries) grant.unwatch(this.abort)
  }
}
