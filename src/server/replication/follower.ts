import type { Timer } from '../../base/clock.js'
import { RdbTooLarge } from '../../engine/rdb/format.js'
import { SnapshotLoader } from '../../engine/rdb/snapshot-loader.js'
import { encodeCommand } from '../../engine/resp/encoder.js'
import { ReplyError } from '../../engine/resp/reply.js'
import type { Session } from '../../engine/session/session.js'
import { NO_TRANSPORT } from '../../engine/session/transport.js'
import { messageOf } from '../config/directive.js'
import { type Address, formatAddress, type Link } from '../network/network.js'
import { persistence } from '../persistence/index.js'
import type { ServiceHost } from '../service.js'
import { SyncError } from './handshake.js'
import type { History } from './history.js'
import type { Replicas } from './replicas.js'
import * as setting from './settings.js'
import { DATA_SIZE_FIELD } from './snapshot-receiver.js'
import { Sync, type SyncEffects } from './sync.js'
import { reportFsync } from './wait-aof.js'

const FIRST_RETRY_MS = 50
const LONGEST_RETRY_MS = 1000
/** Each attempt costs the primary a snapshot, and the next is likely to end the same way. */
const TOO_LARGE_RETRY_MS = 60_000
const TOO_LARGE = "its data does not fit in this node's heap: raise --max-old-space-size"
const MOST_REPORTED_FAILURES = 100
const NOTHING_ACKNOWLEDGED = -1

/** The memory that a snapshot's data takes, or 0 if it does not say, as those of Redis do not. */
const dataSizeOf = (loader: SnapshotLoader) => Number(loader.aux.get(DATA_SIZE_FIELD) ?? 0)

/** Keeps this node in step with one primary: dials, runs a `Sync` on the link, and dials again when it is lost. */
export class Follower {
  /** In monotonic milliseconds. */
  heardAt = 0
  /** When the stream last stopped, if it ever ran. */
  downSince: number | undefined
  /** Whether the data was dropped to make room for a full sync, which has not arrived yet. */
  isEmptied = false
  private link: Link | undefined
  private sync: Sync | undefined
  private session: Session | undefined
  private retryTimer: Timer | undefined
  private retryMs = FIRST_RETRY_MS
  private lastFailure = ''
  private announcedPort = 0
  private acknowledgedOffset = NOTHING_ACKNOWLEDGED
  private readonly failedCommands = new Set<string>()

  constructor(
    private readonly server: ServiceHost,
    readonly primary: Address,
    private readonly history: History,
    private readonly replicas: Replicas,
    private readonly counts: { inputBytes: number },
  ) {}

  /** As ROLE names it. */
  get state(): 'connect' | Sync['state'] {
    return this.sync?.state ?? 'connect'
  }

  private get ownPort(): number {
    return this.server.settings.get(setting.announcePort) || (this.server.address?.port ?? 0)
  }

  connect(): void {
    this.stop()
    const { clock, network, settings } = this.server
    const link = (this.link = network.dial(this.primary))
    this.heardAt = clock.monotonic()
    this.acknowledgedOffset = NOTHING_ACKNOWLEDGED
    link.attach({
      data: (chunk) => this.link === link && this.receive(chunk),
      close: (error) =>
        this.link === link && this.retry(error?.message ?? 'the primary closed the connection'),
    })
    const introduction = {
      user: settings.get(setting.primaryUser),
      password: settings.get(setting.primaryPassword),
      port: () => (this.announcedPort = this.ownPort),
      ip: settings.get(setting.announceIp),
      position: this.history.backlog && { id: this.history.id, offset: this.history.offset },
    }
    this.sync = new Sync(introduction, this.effectsOn(link))
  }

  /** Only a new handshake can tell the primary of a new port. A sync ends first, so that this costs no full one. */
  announcePort(): void {
    if (this.state === 'connected' && this.announcedPort !== this.ownPort) this.connect()
  }

  /** To be called each second. */
  tick(): void {
    if (this.link === undefined) return
    const silentMs = this.server.clock.monotonic() - this.heardAt
    if (silentMs > this.server.settings.get(setting.timeoutSeconds) * 1000) {
      this.retry('the primary was silent for repl-timeout')
    } else if (this.state === 'connected') this.acknowledge()
    else if (this.state === 'sync') this.link.write('\n')
  }

  /** Drops the link. A snapshot that was being loaded goes with it, and the data stays as it was. */
  stop(): void {
    const { link, session } = this
    if (this.state === 'connected') this.downSince = this.server.clock.monotonic()
    this.link = this.sync = this.session = undefined
    this.server.engine.memory.stagedBytes = 0
    this.retryTimer?.cancel()
    session?.close()
    link?.destroy()
  }

  private receive(chunk: Buffer): void {
    this.heardAt = this.server.clock.monotonic()
    this.server.engine.atomically(() => {
      try {
        // A replica may neither refuse a write nor evict, so all it can do for its process is stop following.
        // In the handshake too, as the chunk that ends it can bring more of the stream.
        if (this.server.engine.memory.heapRoom < 0) throw new SyncError(TOO_LARGE)
        if (this.server.engine.keyspace.isLoading) throw new SyncError('this node is reloading its files')
        this.sync?.receive(chunk)
        // The budget has shrunk by what the data has grown.
        this.server.engine.memory.budget.makeRoom(0)
        this.server.engine.memory.releaseRetained()
        // As in Redis, a handshake alone counts for nothing.
        if (this.state === 'connected') this.counts.inputBytes += chunk.length
        this.announcePort()
      } catch (error) {
        this.retry(messageOf(error))
      }
    })
  }

  private retry(reason: string): void {
    this.stop()
    if (reason !== this.lastFailure) {
      this.server.log('warning', `No link to the primary ${formatAddress(this.primary)}: ${reason}`)
    }
    this.lastFailure = reason
    this.retryTimer = this.server.clock.setTimer(this.retryMs, () => this.connect(), { keepAlive: false })
    this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS)
  }

  private effectsOn(link: Link): SyncEffects {
    return {
      send: (argv) => link.write(encodeCommand(argv)),
      stage: (at) => this.stage(at),
      streamBegins: (id) => this.beginStream(link, id),
      apply: (commands) => commands.forEach((argv) => this.execute(argv)),
      record: (bytes) => this.replicas.append(bytes),
      acknowledge: () => this.acknowledge(),
    }
  }

  private stage(at: { id: string; offset: number }): ReturnType<SyncEffects['stage']> {
    const { memory } = this.server.engine
    const loader = new SnapshotLoader(this.server.engine)
    const { room } = loader
    const push = (bytes: Buffer) => {
      try {
        loader.push(bytes)
      } catch (error) {
        throw error instanceof RdbTooLarge ? this.makeRoomFor(loader) : error
      }
      if (dataSizeOf(loader) > room) throw this.makeRoomFor(loader)
      memory.stagedBytes = room - loader.room
    }
    return { push, commit: () => this.replaceData(loader, at) }
  }

  /** Drops the old data if the new may fit without it, for the next attempt. Gives the error that ends this one. */
  private makeRoomFor(loader: SnapshotLoader): SyncError {
    const { keyspace, memory } = this.server.engine
    if (keyspace.bytes === 0 || dataSizeOf(loader) > memory.heapRoom + keyspace.bytes) {
      this.retryMs = TOO_LARGE_RETRY_MS
      return new SyncError(TOO_LARGE)
    }
    keyspace.flushAll()
    this.server.service(persistence)?.datasetReplaced()
    this.replicas.disconnectAll()
    // So that no failover prefers this node for data that it no longer has.
    this.history.forget()
    this.history.offset = 0
    this.downSince = undefined
    this.isEmptied = true
    return new SyncError("its data does not fit beside this node's old data, which is dropped to make room")
  }

  private replaceData(loader: SnapshotLoader, at: { id: string; offset: number }): void {
    loader.commit()
    this.server.engine.memory.stagedBytes = 0
    this.isEmptied = false
    this.server.service(persistence)?.datasetReplaced()
    this.replicas.disconnectAll()
    const db = Math.max(0, Number(loader.aux.get('repl-stream-db') ?? 0))
    this.history.begin(this.server.settings.get(setting.backlogSize), { ...at, db })
    this.server.log('notice', `Loaded a full sync of ${loader.keys} keys`)
  }

  private beginStream(link: Link, id: string | undefined): void {
    if (id !== undefined && id !== this.history.id) {
      this.history.branch(id)
      this.replicas.disconnectAll()
    }
    const addresses = { address: formatAddress(link.remote), localAddress: formatAddress(link.local) }
    const session = this.server.engine.internalSession('primary', { ...NO_TRANSPORT, ...addresses })
    session.onClose(() => this.session === session && this.retry('the link was closed here'))
    this.session = session
    if (this.history.db) this.execute(['SELECT', String(this.history.db)])
    this.retryMs = FIRST_RETRY_MS
    this.lastFailure = ''
    this.server.log('notice', `In step with the primary ${formatAddress(this.primary)}`)
  }

  private execute(argv: readonly string[]): void {
    const reply = this.session!.execute(argv)
    const isSelect = argv[0]!.length === 6 && argv[0]!.toUpperCase() === 'SELECT'
    const failure = [reply].flat().find((each) => each instanceof ReplyError)
    if (isSelect) {
      // Going on would put the writes that follow into the wrong database.
      if (!(Number(argv[1]) < this.server.engine.keyspace.databases.length)) {
        throw new SyncError(`it writes to database ${argv[1]}, and this node has fewer: raise databases`)
      }
      this.history.db = Number(argv[1])
    } else if (failure) this.reportFailure(argv[0]!, failure)
  }

  private reportFailure(command: string, { message }: ReplyError): void {
    if (this.failedCommands.has(command) || this.failedCommands.size >= MOST_REPORTED_FAILURES) return
    this.failedCommands.add(command)
    // The rest of the message may quote the user's data.
    const reason = message.split(',')[0]
    this.server.log('warning', `${command} from the primary failed, so the data may now differ: ${reason}`)
  }

  /** WAIT counts on the offset, so it waits for the log as a reply does. Until then the last one is the sign of life. */
  private acknowledge(): void {
    const { link } = this
    const { offset } = this.history
    const send = (safeOffset: number) => {
      if (this.link !== link) return
      this.acknowledgedOffset = Math.max(this.acknowledgedOffset, safeOffset)
      link?.write(encodeCommand(['REPLCONF', 'ACK', String(this.acknowledgedOffset)]))
    }
    const synced = this.server.service(persistence)?.pendingSync()
    send(synced ? this.acknowledgedOffset : offset)
    // After a failure, the next tick asks again.
    synced?.then(() => send(offset)).catch(() => undefined)
    if (link) reportFsync(this.server, link, offset)
  }
}
