import type { Clock } from '../base/clock.js'
import type { Random } from '../base/random.js'
import type { Engine, Log } from '../engine/engine.js'
import type { Session } from '../engine/session/session.js'
import type { Setting } from '../engine/settings/setting.js'
import type { Settings } from '../engine/settings/settings.js'
import type { Directive } from './config/directive.js'
import type { Edit } from './config/rewrite.js'
import type { OutputGuard } from './connections.js'
import type { Endpoints } from './listeners.js'
import type { Address, Link, Network } from './network/network.js'

/** What a service sees of the server that runs it. */
export interface ServiceHost {
  readonly engine: Engine
  readonly settings: Settings
  readonly clock: Clock
  readonly random: Random
  /** For a replica's and a sentinel's links. It speaks TLS while `tls-replication` says so. */
  readonly network: Network
  /** For the cluster's bus and MIGRATE. It speaks TLS while `tls-cluster` says so. */
  readonly clusterNetwork: Network
  readonly log: Log
  /** Where other nodes reach the server, once it listens. */
  readonly address: Address | undefined
  /** The absolute path of the config file, if the server was started with one. */
  readonly configFile: string | undefined
  /** The configuration as it was written, in order. */
  readonly directives: readonly Directive[]
  /** What makes the config file give today's users, unless an `aclfile` holds them. Throws if nothing can. */
  editUsers(file: string): Edit
  /** The link under a client's session. */
  linkOf(session: Session): Link | undefined
  /** Has all output to clients pass `guard`. To be called from `start`. */
  guardOutput(guard: OutputGuard): void
  /** Another service, if this server runs it and it has started. */
  service<T extends RunningService>(service: Service<T>): T | undefined
}

export interface StopOptions {
  /** SHUTDOWN's SAVE or NOSAVE. Default: as the settings say. */
  save?: boolean
  /** Does not wait for lagging replicas. */
  now?: boolean
  /** Stops even if the data cannot be saved. */
  force?: boolean
}

export interface RunningService {
  /** Called in the order of the list, possibly with the port already open. A rejection stops the start. */
  load?(): Promise<void>
  /** Every service has loaded. */
  ready?(): void
  /** `address` is set. An embedded engine may listen late, or never. A rejection fails the listening. */
  listening?(endpoints: Endpoints): void | Promise<void>
  /** Called in reverse order while writes wait. After a rejection or an abort the server goes on. */
  prepareStop?(options: StopOptions & { signal: AbortSignal }): Promise<void>
  /** The last call, also after a failed start or a kill: frees files, timers and links, and saves nothing. */
  close?(): void | Promise<void>
}

/** A part of the server around the engine, such as persistence or replication. */
export interface Service<T extends RunningService = RunningService> {
  /** Defined before the configuration is applied. */
  readonly settings?: readonly Setting[]
  /** Directives that are no settings. The service reads them from `directives` itself. */
  readonly directives?: readonly string[]
  /** Adds the service's commands, admission checks and INFO fields. No client is connected yet. */
  start(server: ServiceHost): T
}
