import { Redis, type RedisOptions } from 'ioredis'
import { HoldfastError } from '../../base/errors.js'
import type { Random } from '../../base/random.js'
import { startServer } from '../../server/embedded.js'
import type { Network } from '../../server/network/network.js'
import type { Server } from '../../server/server.js'
import type { Service } from '../../server/service.js'
import type { Directives, RestartOptions } from '../engine-node.js'
import { load, snapshotOf } from '../snapshot.js'
import { TestClock } from '../test-clock.js'
import { Gate } from './gate.js'
import type { Site } from './site.js'

const HOST = '127.0.0.1'

export type NodeClientOptions = Omit<RedisOptions, 'Connector' | 'replyMapping'>

/** One server of a local topology. */
export interface TestNode {
  readonly host: string
  readonly port: number
  /** With the password, if one is set. */
  readonly url: string
  /** `false` after `kill`. */
  readonly isRunning: boolean
  /** A real ioredis client of this node alone, which ends with the topology. */
  client(options?: NodeClientOptions): Redis
  /** Ends it as a crash would: its connections close, and new ones are refused. */
  kill(): Promise<void>
  /** Takes a snapshot, which `restart({ keepData: 'saved' })` goes back to. */
  save(): Promise<void>
  /** Brings it back on the same port, after killing it if it runs. */
  restart(options?: RestartOptions): Promise<void>
  /** Stops its timers and its traffic, as SIGSTOP would. Its connections stay open. */
  freeze(): void
  thaw(): void
}

export interface NodePlan {
  /** Called at each start. */
  config(): Directives
  /** Default: those of a data server. */
  services?: readonly Service[]
}

export class LocalNode implements TestNode {
  readonly host = HOST
  port = 0
  /** The latest server, which may have been killed. */
  server!: Server
  readonly clock = new TestClock()
  private snapshot: Buffer[] = []
  private readonly gate: Gate
  private readonly network: Network
  // One start or kill at a time.
  private turn: Promise<unknown> = Promise.resolve()

  constructor(
    readonly name: string,
    private readonly site: Site,
    private readonly plan: NodePlan,
    private readonly random: Random,
  ) {
    this.gate = new Gate(() => site.notice())
    this.network = this.gate.around(site.partitions.networkOf(name))
  }

  get password(): string | undefined {
    return this.plan.config().requirepass?.toString()
  }

  get url(): string {
    const login = this.password ? `:${encodeURIComponent(this.password)}@` : ''
    return `redis://${login}${this.host}:${this.port}`
  }

  get isRunning(): boolean {
    return this.server?.isClosed === false
  }

  client(options?: NodeClientOptions): Redis {
    const { host, port, password, site } = this
    return site.adopt(new Redis({ host, port, password, ...site.clientOptions, ...options }))
  }

  kill(): Promise<void> {
    return this.inTurn(() => this.end())
  }

  save(): Promise<void> {
    return this.inTurn(() => void (this.snapshot = snapshotOf(this.server)))
  }

  restart({ keepData = false }: RestartOptions = {}): Promise<void> {
    return this.inTurn(async () => {
      await this.end()
      if (this.site.isClosed) throw new HoldfastError('CLOSED', 'The nodes are closed')
      const { clock, random, network, plan, server: before } = this
      this.server = await startServer({ ...plan.config(), clock, random, network }, plan.services)
      if (keepData !== 'saved') this.snapshot = keepData ? snapshotOf(before) : []
      if (this.snapshot.length > 0) load(this.snapshot, this.server)
      await this.server.listen({ hosts: [HOST], port: this.port })
      this.port = this.server.address!.port
    })
  }

  freeze(): void {
    this.clock.pause()
    this.gate.shut()
  }

  thaw(): void {
    this.clock.resume()
    this.gate.open()
  }

  private async end(): Promise<void> {
    const ended = this.server?.kill()
    this.thaw()
    await ended
  }

  private inTurn(action: () => Promise<void> | void): Promise<void> {
    const done = this.turn.then(action)
    this.turn = done.catch(() => {})
    return done
  }
}
