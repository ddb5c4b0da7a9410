import { systemClock, type Timer } from '../base/clock.js'

export interface Parcel {
  bytes?: string
  /** The parcel, and all behind it, waits until this is open. */
  gate?: { readonly open: boolean }
  extraDelayMs?: number
  onArrival?: () => void
}

export interface LaneConditions {
  frozen(): boolean
  delayMs(): number
}

/** One direction of a connection. Like TCP, it may stall but never reorders. */
export class Lane {
  private queue: { parcel: Parcel; sentAt: number }[] = []
  private timer: Timer | undefined

  constructor(
    private readonly conditions: LaneConditions,
    private readonly deliver: (bytes: Buffer) => void,
  ) {}

  add(parcel: Parcel): void {
    this.queue.push({ parcel, sentAt: systemClock.monotonic() })
  }

  /** Delivers what may pass now, as one write, so that a pipeline stays one. */
  flush(): void {
    this.timer?.cancel()
    if (this.conditions.frozen()) return
    const passing = this.queue.splice(0, this.countPassing()).map(({ parcel }) => parcel)
    const bytes = passing.map((parcel) => parcel.bytes ?? '').join('')
    if (bytes !== '') this.deliver(Buffer.from(bytes, 'latin1'))
    for (const parcel of passing) parcel.onArrival?.()
  }

  discard(): void {
    this.timer?.cancel()
    this.queue = []
  }

  private countPassing(): number {
    const now = systemClock.monotonic()
    const delayMs = this.conditions.delayMs()
    for (const [index, { parcel, sentAt }] of this.queue.entries()) {
      if (parcel.gate?.open === false) return index
      const waitMs = sentAt + delayMs + (parcel.extraDelayMs ?? 0) - now
      if (waitMs > 0) {
        this.timer = systemClock.setTimer(waitMs, () => this.flush())
        return index
      }
    }
    return this.queue.length
  }
}
