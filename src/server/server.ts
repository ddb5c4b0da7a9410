import type { Duplex } from 'node:stream'
import { type Clock, systemClock } from '../base/clock.js'
import { HoldfastError } from '../base/errors.js'
import { type Random, systemRandom } from '../base/random.js'
import { createCommandTable } from '../engine/commands/index.js'
import { Engine, type Log } from '../engine/engine.js'
import type { Session } from '../engine/session/session.js'
import type { Settings } from '../engine/settings/settings.js'
import { processCommands } from './commands.js'
import { configure } from './config/apply.js'
import { type Directive, messageOf, toBytes } from './config/directive.js'
import { type Edit, rewriteConfig } from './config/rewrite.js'
import { Connections, type OutputGuard } from './connections.js'
import { cannotListen, type Endpoints, isLoopback, isProtected, listenOnAll } from './listeners.js'
import { LinkStream } from './network/link-stream.js'
import { MemoryLink } from './network/memory-link.js'
import type { Address, Link, Listener, Network } from './network/network.js'
import { tcpNetwork } from './network/tcp.js'
import { listenOnPath } from './network/unix-socket.js'
import type { RunningService, ServiceHost, Service, StopOptions } from './service.js'
import { LOG_LEVELS, logLevel, port, tcpKeepalive, unixSocketPermissions } from './settings.js'
import { Tls } from './tls/index.js'
import { tlsPort, tlsReplication } from './tls/settings.js'
import { Users } from './users/index.js'

export interface ServerOptions {
  services: readonly Service[]
  directives: readonly Directive[]
  /** Applied before `directives`, and never written to the config file. */
  defaults?: readonly Directive[]
  configFile?: string
  clock?: Clock
  random?: Random
  network?: Network
  log?: Log
}

const DENIED =
  '-DENIED Running in protected mode: with no password set, only loopback clients are accepted. ' +
  'Set requirepass, or else protected-mode no.\r\n'

const LONGEST_KEEPALIVE_S = 32_767

/** An engine with its services, listeners and clients, from the configuration to the stop. */
export class Server implements ServiceHost {
  readonly engine: Engine
  readonly settings: Settings
  readonly clock: Clock
  readonly random: Random
  readonly configFile: string | undefined
  readonly directives: readonly Directive[]
  /** The directives given that have no effect here. */
  readonly ignored: readonly string[]
  /** Resolves once the server has stopped, however it was told to. */
  readonly stopped: Promise<void>

  private readonly tcp: Network
  private readonly tls: Tls
  /** The first of each kind that was listened on. */
  private readonly addresses: { plain?: Address; tls?: Address } = {}
  private readonly connections: Connections
  private readonly users: Users
  private readonly running = new Map<Service, RunningService>()
  private readonly listeners: Listener[] = []
  private stopping: { done: Promise<void>; controller: AbortController } | undefined
  private closing: Promise<void> | undefined
  private markStopped!: () => void
  private memoryLinkCount = 0

  /** Throws on a bad configuration. Nothing runs before `start`. */
  constructor(private readonly options: ServerOptions) {
    this.clock = options.clock ?? systemClock
    this.random = options.random ?? systemRandom
    this.tcp = options.network ?? tcpNetwork
    this.configFile = options.configFile
    this.directives = options.directives
    const { settings, ignored } = configure(
      [...(options.defaults ?? []), ...options.directives],
      options.services,
    )
    this.settings = settings
    this.ignored = ignored
    this.stopped = new Promise((resolve) => (this.markStopped = resolve))
    this.engine = new Engine({
      clock: this.clock,
      random: this.random,
      commands: createCommandTable(),
      settings,
      log: this.log,
    })
    this.tls = new Tls(this.engine, this.tcp)
    this.connections = new Connections(this.engine)
    this.engine.commands.add('server', processCommands(this))
    this.users = new Users(this)
    this.engine.info.add('server', () => ({
      tcp_port: (this.addresses.plain ?? this.addresses.tls)?.port ?? 0,
      config_file: toBytes(this.configFile ?? ''),
    }))
  }

  readonly log: Log = (level, text) => {
    if (LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(this.settings.get(logLevel)))
      this.options.log?.(level, text)
  }

  get network(): Network {
    return this.tls.forReplication
  }

  get clusterNetwork(): Network {
    return this.tls.forCluster
  }

  get address(): Address | undefined {
    const { plain, tls } = this.addresses
    return this.settings.get(tlsReplication) ? (tls ?? plain) : (plain ?? tls)
  }

  get isClosed(): boolean {
    return this.closing !== undefined
  }

  /** Starts the services and loads their data. `beforeLoading` can open the port, to answer LOADING meanwhile. */
  async start(beforeLoading?: () => Promise<void>): Promise<void> {
    try {
      if (this.ignored.length > 0)
        this.log('notice', `Ignored, as they mean nothing here: ${this.ignored.join(', ')}`)
      for (const service of this.options.services) this.running.set(service, service.start(this))
      this.users.start()
      await beforeLoading?.()
      for (const service of this.running.values()) if (!this.isClosed) await service.load?.()
      for (const service of this.running.values()) if (!this.isClosed) service.ready?.()
    } catch (error) {
      // A stop that interrupts the load is no failure.
      if (this.isClosed) return this.closing
      await this.kill()
      throw error
    }
  }

  service<T extends RunningService>(service: Service<T>): T | undefined {
    return this.running.get(service) as T | undefined
  }

  linkOf(session: Session): Link | undefined {
    return this.connections.linkOf(session)
  }

  guardOutput(guard: OutputGuard): void {
    this.connections.guard = guard
  }

  /** A connection with no port. After the stop it is refused. */
  openLink(): Link {
    const [near, far] = MemoryLink.pair(
      { host: 'memory', port: ++this.memoryLinkCount },
      { host: 'memory', port: 0 },
    )
    if (this.isClosed)
      near.destroy(Object.assign(new Error('The engine is closed'), { code: 'ECONNREFUSED' }))
    else this.connections.addEmbedded(far)
    return near
  }

  openStream(): Duplex {
    return new LinkStream(this.openLink())
  }

  /** Resolves to the addresses listened on. Services learn of the first call alone. */
  async listen(endpoints: Endpoints): Promise<Address[]> {
    const { settings, addresses } = this
    const network = endpoints.tls ? this.tls.forClients() : this.tcp
    const { needsPassword } = this.engine.acl
    const listeners = await listenOnAll(
      { network, settings },
      endpoints,
      (link) => this.accept(link),
      needsPassword,
    )
    this.keep(listeners)
    const isFirst = this.address === undefined
    const kind = endpoints.tls ? 'tls' : 'plain'
    addresses[kind] ??= { host: listeners[0]!.host, port: listeners[0]!.port }
    settings.set(endpoints.tls ? tlsPort : port, addresses[kind].port)
    if (isFirst) for (const service of this.running.values()) await service.listening?.(endpoints)
    return listeners.map(({ host, port }) => ({ host, port }))
  }

  listensFor({ tls }: { tls: boolean }): boolean {
    return this.addresses[tls ? 'tls' : 'plain'] !== undefined
  }

  async listenOnPath(path: string): Promise<void> {
    const accept = (link: Link) => this.connections.add(link, true)
    const listener = await listenOnPath(path, this.settings.get(unixSocketPermissions), accept).catch(
      (error) => {
        throw cannotListen(path, error)
      },
    )
    this.keep([listener])
  }

  rewriteConfig(): void {
    const { configFile: file, defaults = [], services } = this.options
    if (file === undefined) return
    rewriteConfig({ file, defaults, services }, this.settings, () => this.editUsers(file))
  }

  editUsers(file: string): Edit {
    return this.users.edit(file)
  }

  /** Stops gracefully. Rejects, and leaves the server running, if its data could not be saved. */
  shutdown(options: StopOptions = {}): Promise<void> {
    if (this.closing) return this.closing
    if (this.stopping) return this.stopping.done
    const controller = new AbortController()
    const done = this.prepareStop({ ...options, signal: controller.signal }).then(() => this.kill())
    this.stopping = { done, controller }
    return done
  }

  /** `false` if no shutdown is under way. */
  abortShutdown(): boolean {
    this.stopping?.controller.abort(new Error('the shutdown was aborted'))
    return this.stopping !== undefined
  }

  /** Stops at once and saves nothing, as a crash would. */
  kill(): Promise<void> {
    return (this.closing ??= this.close().finally(this.markStopped))
  }

  private accept(link: Link): void {
    const isLocal = isLoopback(link.remote.host)
    // The password can be removed while the server runs.
    if (!isLocal && isProtected(this.settings, this.engine.acl.needsPassword)) {
      link.write(DENIED)
      return link.end()
    }
    link.probeAfter?.(Math.min(this.settings.get(tcpKeepalive), LONGEST_KEEPALIVE_S))
    this.connections.add(link, isLocal)
    this.tls.makeRoom()
  }

  private keep(listeners: Listener[]): void {
    this.listeners.push(...listeners)
    if (!this.isClosed) return
    for (const listener of listeners) listener.close()
    throw new HoldfastError('CLOSED', 'The engine is closed')
  }

  private async prepareStop(options: StopOptions & { signal: AbortSignal }): Promise<void> {
    // A write that came after the last save would be acknowledged and then lost.
    const resumeWrites = this.engine.pause.holdWrites()
    try {
      // SHUTDOWN's own call ends first, so that services see the engine between commands.
      await Promise.resolve()
      for (const service of [...this.running.values()].reverse()) {
        await service.prepareStop?.(options).catch((error: unknown) => {
          if (!options.force) throw error
          this.log('warning', `Stopping by force: ${messageOf(error)}`)
        })
        options.signal.throwIfAborted()
      }
    } catch (error) {
      if (this.isClosed) return
      this.engine.atomically(resumeWrites)
      this.stopping = undefined
      this.log('warning', `The server goes on: ${messageOf(error)}`)
      throw error
    }
  }

  private async close(): Promise<void> {
    this.abortShutdown()
    for (const listener of this.listeners) listener.close()
    this.tls.close()
    this.connections.closeAll()
    const closings = [...this.running.values()].reverse().map(async (service) => service.close?.())
    this.engine.close()
    await Promise.all(closings)
  }
}
