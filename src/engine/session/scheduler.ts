import type { Engine } from '../engine.js'
import type { Parcel } from './output.js'
import type { Session } from './session.js'

/** Keeps back all output that was not yet written when it was made, and all that follows until the next one. */
export interface ReplyHold {
  /** Lets the output go, once all earlier holds have. */
  release(): void
  /** Disconnects the clients that wait, since what their replies say may not be true. */
  abort(): void
}

interface HeldOutput {
  isReleased: boolean
  readonly parcels: { session: Session; parcel: Parcel }[]
}

/**
 * Gives sessions their turns and writes their output, once for each batch of input. Everything is synchronous, so it
 * works while fake timers stand still; a call that comes from within a turn joins that turn.
 */
export class Scheduler {
  private isInTurn = false
  private runnable: Session[] = []
  private unflushed: Session[] = []
  private readonly holds: HeldOutput[] = []

  constructor(private readonly engine: Engine) {}

  /** Has the session serve the input it has. */
  wake(session: Session): void {
    this.runnable.push(session)
    if (!this.isInTurn) this.finishTurn()
  }

  flush(session: Session): void {
    this.unflushed.push(session)
    if (!this.isInTurn) this.finishTurn()
  }

  atomically<T>(work: () => T): T {
    if (this.isInTurn) return work()
    this.isInTurn = true
    try {
      this.engine.freezeTime()
      return work()
    } finally {
      this.finishTurn()
    }
  }

  holdReplies(): ReplyHold {
    const hold: HeldOutput = { isReleased: false, parcels: [] }
    this.holds.push(hold)
    const release = () => {
      hold.isReleased = true
      while (this.holds[0]?.isReleased) {
        for (const { session, parcel } of this.holds.shift()!.parcels) session.deliver(parcel)
      }
    }
    const abort = () => {
      for (const { session } of hold.parcels) session.close()
      release()
    }
    return { release: () => this.atomically(release), abort: () => this.atomically(abort) }
  }

  private finishTurn(): void {
    const { blocking, effects, tracking } = this.engine
    this.isInTurn = true
    try {
      for (;;) {
        effects.flush()
        blocking.serveReadyKeys()
        if (this.runnable.length > 0) this.runSessions()
        else if (tracking.broadcasts.isDue) tracking.broadcasts.send()
        else if (this.unflushed.length > 0) this.flushSessions()
        else return
      }
    } finally {
      this.isInTurn = false
    }
  }

  private runSessions(): void {
    const sessions = this.runnable
    this.runnable = []
    for (const session of sessions) session.serveInput()
  }

  private flushSessions(): void {
    const sessions = this.unflushed
    this.unflushed = []
    for (const session of sessions) {
      const parcel = session.takeOutput()
      if (this.holds.length === 0) session.deliver(parcel)
      else this.holds.at(-1)!.parcels.push({ session, parcel })
    }
  }
}
