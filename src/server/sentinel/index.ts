import type { Timer } from '../../base/clock.js'
import type { Engine } from '../../engine/engine.js'
import { requirepass } from '../../engine/settings/general.js'
import { configError, messageOf, toText } from '../config/directive.js'
import { type Edit, NO_EDIT } from '../config/rewrite.js'
import type { RunningService, ServiceHost, Service } from '../service.js'
import { LinkChannel } from './channel.js'
import { adminCommands } from './commands/admin.js'
import { publishCommand, queryCommands } from './commands/queries.js'
import { sentinelInfo } from './describe.js'
import { HostNames } from './host-names.js'
import { Sentinel } from './protocol/sentinel.js'
import type { SentinelState } from './protocol/state.js'
import { readState } from './read-state.js'
import { writeState } from './write-state.js'

const KEPT_COMMANDS = new Set(
  'acl auth client command hello info ping psubscribe punsubscribe quit shutdown subscribe unsubscribe'.split(
    ' ',
  ),
)
const DROPPED_INFO =
  'memory persistence replication modules commandstats errorstats latencystats cluster keyspace'.split(' ')

/** Joins the protocol to a server's network, clock, clients and config file. */
export class RunningSentinel implements RunningService {
  readonly protocol: Sentinel
  /** What was saved last. Without a config file, it is all that a restart can begin from. */
  saved: SentinelState

  private readonly names: HostNames
  private timer: Timer | undefined
  private isReady = false

  constructor(
    private readonly server: ServiceHost,
    state = readState(server.directives, server.random.hex(40)),
  ) {
    const { engine, clock, random, network, log } = server
    this.saved = state
    this.names = new HostNames(clock, this.saved.options)
    this.protocol = new Sentinel(
      {
        random,
        now: () => clock.monotonic(),
        open: (address, events) => new LinkChannel(network.dial(address), events),
        ipOf: (host) => this.names.ipOf(host),
        emit(type, text) {
          log('notice', `${type} ${toText(text)}`)
          engine.atomically(() => engine.pubsub.publish(type, text))
        },
        warn: (text) => log('warning', toText(text)),
        save: (state) => this.save(state),
      },
      this.saved,
    )
    this.protocol.ownPassword = server.settings.get(requirepass)
    this.takeOver(engine)
  }

  async load(): Promise<void> {
    const { configFile, log } = this.server
    const resolving = this.protocol.addresses.map(async ({ host }) => {
      if (!(await this.names.resolve(host)))
        log('warning', `Cannot resolve ${host}, so it counts as down for now`)
    })
    await Promise.all(resolving)
    try {
      if (configFile !== undefined) writeState(configFile, this.protocol.state)
    } catch (error) {
      const reason = `a sentinel keeps its state in this file, and cannot write it: ${messageOf(error)}`
      throw configError(configFile!, reason, error)
    }
  }

  ready(): void {
    this.isReady = true
    this.listening()
  }

  /** Its hellos name its port, so it starts only once it has one. */
  listening(): void {
    const { address } = this.server
    if (!this.isReady || address === undefined) return
    this.protocol.port = address.port
    this.tick()
  }

  close(): void {
    this.isReady = false
    this.timer?.cancel()
    this.protocol.hangUp()
  }

  private tick(): void {
    this.timer = this.server.clock.setTimer(this.protocol.tick(), () => this.tick(), { keepAlive: false })
  }

  private save(state: SentinelState): boolean {
    const { configFile, log } = this.server
    try {
      if (configFile !== undefined) writeState(configFile, state, this.usersToSave(configFile))
      this.saved = state
      return true
    } catch (error) {
      log('warning', `Cannot save the state, and so cannot vote: ${messageOf(error)}`)
      return false
    }
  }

  /** As in Redis, users are saved with the state. Those that cannot be must not cost a vote. */
  private usersToSave(file: string): Edit {
    try {
      return this.server.editUsers(file)
    } catch (error) {
      this.server.log('warning', `Cannot save the users: ${messageOf(error)}`)
      return NO_EDIT
    }
  }

  /** A sentinel holds no data, and answers only what concerns it. */
  private takeOver(engine: Engine): void {
    const { protocol, names } = this
    engine.mode = 'sentinel'
    engine.commands.retain(({ name }) => KEPT_COMMANDS.has(name))
    engine.commands.add('sentinel', [...queryCommands(protocol), ...adminCommands(protocol, names)])
    engine.commands.add('pubsub', [publishCommand(protocol)])
    for (const section of DROPPED_INFO) engine.info.remove(section)
    engine.info.add('sentinel', () => sentinelInfo(protocol))
  }
}

/** Redis 7.0's Sentinel. It is the only service of its server. */
export const sentinel: Service<RunningSentinel> = {
  directives: ['sentinel'],
  start: (server) => new RunningSentinel(server),
}
