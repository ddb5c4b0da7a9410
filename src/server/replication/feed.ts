import { OFF_HEAP_WEIGHT } from '../../engine/keyspace/budget.js'
import { Packer } from '../../engine/session/packer.js'
import type { OutputLimit } from '../../engine/settings/output-limits.js'
import type { SnapshotSender } from './snapshot-sender.js'

/** The way to one replica. */
export interface Outlet {
  send(bytes: string | Buffer): void
  /** Sets what the feed counts for in the memory budget, which may drop the replica. */
  charge(weight: number): void
  /** Whether no snapshot that began earlier is still being sent. */
  isFirstToSync(): boolean
  /** What was sent and the replica has not taken yet. */
  backlog(): number
  /** Closes once all is sent. */
  end(): void
  drop(reason: string): void
}

/** What a replica said about itself before it asked for the data. */
export interface ReplicaProfile {
  host: string
  port: number
  /** `false` for the old SYNC, whose clients never acknowledge. */
  acknowledges: boolean
  understandsMark: boolean
  understandsNewId: boolean
  /** As `redis-cli --rdb` asks: the snapshot, and no stream. */
  wantsSnapshotOnly: boolean
}

/** No more of a snapshot is made while the replica has this much to take. */
const FULL_BYTES = 1024 * 1024
const PIECES_PER_STEP = 8

/**
 * A primary's side of one replica, as a state machine: it is given the stream, acknowledgements and the time, and has
 * no socket and no timer. Until the replica has its snapshot, the stream waits here, within the output limit.
 */
export class Feed {
  /** `loading`: the snapshot is sent, and the stream must not follow its mark before the replica says so. */
  state: 'sending' | 'loading' | 'online'
  acknowledgedOffset = -1
  private waiting: Buffer[] = []
  private readonly packer = new Packer((block) => this.waiting.push(block))
  private waitingBytes = 0
  private overSoftLimitSince: number | undefined

  constructor(
    readonly profile: ReplicaProfile,
    private readonly outlet: Outlet,
    private snapshot: SnapshotSender | undefined,
    /** The last sign of life, in monotonic milliseconds. */
    public heardAt: number,
  ) {
    this.state = snapshot ? 'sending' : 'online'
  }

  append(bytes: string): void {
    if (this.state === 'online') return this.outlet.send(bytes)
    if (this.profile.wantsSnapshotOnly) return
    this.packer.add(bytes)
    this.waitingBytes += bytes.length
  }

  /** Sends some more of the snapshot, if the replica has room. */
  step(now: number): void {
    for (
      let count = 0;
      count < PIECES_PER_STEP && this.snapshot && this.outlet.backlog() < FULL_BYTES;
      count++
    ) {
      this.heardAt = now
      const bytes = this.snapshot.next()
      if (bytes === undefined) this.finishSnapshot()
      else if (bytes !== '') this.outlet.send(bytes)
    }
  }

  acknowledge(offset: number, now: number): void {
    this.heardAt = now
    this.acknowledgedOffset = Math.max(this.acknowledgedOffset, offset)
    if (this.state === 'loading') this.goOnline()
  }

  /** Drops a replica that makes the primary hold too much for it. Once it is online, its session does that. */
  enforce({ hard, soft, softSeconds }: OutputLimit, now: number): void {
    if (this.state === 'online') return
    const held = this.waitingBytes + (this.snapshot?.heldBytes ?? 0)
    if (soft === 0 || held < soft) this.overSoftLimitSince = undefined
    else this.overSoftLimitSince ??= now
    if ((hard > 0 && held >= hard) || now - (this.overSoftLimitSince ?? now) > softSeconds * 1000) {
      this.outlet.drop('what waited for its full sync passed client-output-buffer-limit')
      return
    }
    // One sync at a time may hold a value of any size, so that whatever is stored can reach a replica.
    const snapshotWeight = this.snapshot?.weight(!this.outlet.isFirstToSync()) ?? 0
    this.outlet.charge(this.waitingBytes * OFF_HEAP_WEIGHT + snapshotWeight)
  }

  /** To be called each second. */
  tick(now: number, timeoutMs: number): void {
    const isSilentByDesign = this.state === 'online' && !this.profile.acknowledges
    if (!isSilentByDesign && now - this.heardAt > timeoutMs)
      this.outlet.drop('it was silent for repl-timeout')
    else if (this.snapshot?.isGathering) this.outlet.send('\n')
  }

  /** The replica has gone. */
  release(): void {
    this.snapshot?.cancel()
    this.snapshot = undefined
    this.waiting = []
  }

  private finishSnapshot(): void {
    this.snapshot = undefined
    if (this.profile.wantsSnapshotOnly) this.outlet.end()
    if (this.profile.wantsSnapshotOnly || this.profile.understandsMark) this.state = 'loading'
    else this.goOnline()
  }

  private goOnline(): void {
    this.state = 'online'
    this.outlet.charge(0)
    this.packer.flush()
    for (const bytes of this.waiting.splice(0)) this.outlet.send(bytes)
  }
}
