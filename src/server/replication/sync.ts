import { handshake, type Introduction, SyncError, type SyncPlan } from './handshake.js'
import { SnapshotReceiver } from './snapshot-receiver.js'
import { StreamReader, type StreamTarget } from './stream-reader.js'

/** What a sync does to the world. */
export interface SyncEffects extends StreamTarget {
  send(argv: string[]): void
  /** Starts to load a snapshot beside the data, which `commit` then replaces. */
  stage(at: { id: string; offset: number }): { push(bytes: Buffer): void; commit(): void }
  /** The stream follows now. After a partial resync, `id` is the primary's, which may be new. */
  streamBegins(id?: string): void
}

const LONGEST_LINE = 4096
const LINE_FEED = 10

/**
 * A replica's side of one connection to its primary, as a state machine: bytes in, effects out, no socket and no
 * timer. `receive` throws when the connection is of no more use.
 */
export class Sync {
  state: 'handshake' | 'sync' | 'connected' = 'handshake'
  private line = ''
  private onLine: ((line: string) => void) | undefined
  private onBytes: ((chunk: Buffer) => void) | undefined

  constructor(
    self: Introduction,
    private readonly effects: SyncEffects,
  ) {
    const steps = handshake(self)
    this.onLine = (answer) => {
      const step = steps.next(answer)
      if (step.done) this.follow(step.value)
      else effects.send(step.value)
    }
    this.onLine('')
  }

  receive(chunk: Buffer): void {
    let rest = chunk
    while (this.onLine && rest.length > 0) {
      const end = rest.indexOf(LINE_FEED)
      this.line += rest.toString('latin1', 0, end < 0 ? rest.length : end)
      if (this.line.length > LONGEST_LINE) throw new SyncError('the primary does not speak the protocol')
      if (end < 0) return
      const line = this.line.replace(/\r$/, '')
      this.line = ''
      rest = rest.subarray(end + 1)
      // A primary sends empty lines while it prepares the snapshot.
      if (line !== '') this.onLine(line)
    }
    if (rest.length > 0) this.onBytes?.(rest)
  }

  private follow(plan: SyncPlan): void {
    if (plan.kind === 'partial') return this.readStream(plan.id)
    this.state = 'sync'
    this.onLine = (header) => {
      const staged = this.effects.stage({ id: plan.id, offset: plan.offset })
      const receiver = new SnapshotReceiver(header, (bytes) => staged.push(bytes))
      this.onLine = undefined
      this.onBytes = (chunk) => {
        const rest = receiver.push(chunk)
        if (rest === undefined) return
        staged.commit()
        this.readStream()
        this.receive(rest)
      }
    }
  }

  private readStream(id?: string): void {
    const reader = new StreamReader(this.effects)
    this.state = 'connected'
    this.onLine = undefined
    this.onBytes = (chunk) => reader.push(chunk)
    this.effects.streamBegins(id)
    this.effects.acknowledge()
  }
}
