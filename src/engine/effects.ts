import type { Session } from './session/session.js'

/** Who is sent an effect, as bits. */
export const Target = { log: 1, replicas: 2 } as const
export const ALL_TARGETS = Target.log | Target.replicas

/** A command that gives the same result wherever and whenever it is run again. */
export interface Effect {
  readonly db: number
  readonly argv: readonly string[]
}

export type EffectListener = (effects: readonly Effect[]) => void

/** The one stream of writes that feeds the log and the replicas. */
export class Effects {
  /** The session whose command caused the effects being delivered, if one did. */
  origin: Session | undefined
  private pending: (Effect & { targets: number })[] = []
  private subscriptions: { target: number; listener: EffectListener }[] = []

  /** Whether anyone listens, so that a command can spare itself building an effect. */
  get isObserved(): boolean {
    return this.subscriptions.length > 0
  }

  /** `listener` gets each atomic unit in one call, between MULTI and EXEC if it has several effects. */
  subscribe(target: number, listener: EffectListener): () => void {
    const subscription = { target, listener }
    this.subscriptions = [...this.subscriptions, subscription]
    return () => void (this.subscriptions = this.subscriptions.filter((other) => other !== subscription))
  }

  emit(db: number, argv: readonly string[], targets = ALL_TARGETS): void {
    if (this.isObserved && targets !== 0) this.pending.push({ db, argv, targets })
  }

  /** How many effects the present atomic unit has so far. */
  get pendingCount(): number {
    return this.pending.length
  }

  /** Takes back the effects that were emitted since `pendingCount` was `count`. */
  discardFrom(count: number): void {
    this.pending.length = count
  }

  /** Ends an atomic unit. */
  flush(origin?: Session): void {
    const { pending } = this
    if (pending.length === 0) return
    this.pending = []
    this.origin = origin
    for (const { target, listener } of this.subscriptions) {
      const effects = pending.filter(({ targets }) => targets & target)
      if (effects.length > 0) listener(effects.length === 1 ? effects : asTransaction(effects))
    }
    this.origin = undefined
  }
}

function asTransaction(effects: readonly Effect[]): Effect[] {
  return [{ db: effects[0]!.db, argv: ['MULTI'] }, ...effects, { db: effects.at(-1)!.db, argv: ['EXEC'] }]
}
