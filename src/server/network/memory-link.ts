import type { Address, Link, LinkEvents } from './network.js'

const HIGH_WATER_MARK = 64 * 1024

// Fake timers can replace every other way to run something later.
const soon = (callback: () => void) => void Promise.resolve().then(callback)

/** One end of a link inside this process. It needs no timer, so it works while a test holds time still. */
export class MemoryLink implements Link {
  private peer!: MemoryLink
  private events: LinkEvents | undefined
  private inbox: Buffer[] = []
  private inboxSize = 0
  private isPaused = false
  private isScheduled = false
  private awaitsDrain = false
  /** `ending`: nothing more can be written or will arrive. `closed`: the owner has been told. */
  private state: 'open' | 'ending' | 'closed' = 'open'
  private failure: Error | undefined

  private constructor(
    readonly local: Address,
    readonly remote: Address,
  ) {}

  static pair(near: Address, far: Address): [MemoryLink, MemoryLink] {
    const first = new MemoryLink(near, far)
    const second = new MemoryLink(far, near)
    first.peer = second
    second.peer = first
    return [first, second]
  }

  get unsent(): number {
    return this.peer.inboxSize
  }

  attach(events: LinkEvents): void {
    this.events = events
    this.schedule()
  }

  write(bytes: string | Buffer): boolean {
    if (this.state !== 'open') return true
    this.peer.inbox.push(typeof bytes === 'string' ? Buffer.from(bytes, 'latin1') : bytes)
    this.peer.inboxSize += bytes.length
    this.peer.schedule()
    this.awaitsDrain = this.unsent >= HIGH_WATER_MARK
    return !this.awaitsDrain
  }

  pause(): void {
    this.isPaused = true
  }

  resume(): void {
    this.isPaused = false
    this.schedule()
  }

  end(): void {
    this.destroy()
  }

  /** What was written before still arrives, as it would from a socket's buffer. */
  destroy(error?: Error): void {
    this.failure ??= error
    this.inbox = []
    this.inboxSize = 0
    for (const side of [this, this.peer]) {
      if (side.state === 'open') side.state = 'ending'
      side.schedule()
    }
  }

  private schedule(): void {
    if (this.isScheduled) return
    this.isScheduled = true
    soon(this.deliver)
  }

  private readonly deliver = (): void => {
    this.isScheduled = false
    if (this.events === undefined) return
    // A chunk at a time, so that the owner can pause between two.
    const chunks = this.inbox
    let delivered = 0
    for (const count = chunks.length; delivered < count && !this.isPaused && chunks === this.inbox;) {
      const bytes = chunks[delivered++]!
      this.inboxSize -= bytes.length
      this.events.data(bytes)
    }
    chunks.splice(0, delivered)
    if (this.inbox.length > 0) return

    if (this.state === 'ending') {
      this.state = 'closed'
      this.events.close(this.failure)
    } else if (this.state === 'open' && this.peer.awaitsDrain) {
      this.peer.awaitsDrain = false
      this.peer.events?.drain?.()
    }
  }
}
