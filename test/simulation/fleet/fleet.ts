import { Redis } from 'ioredis'
import { sleep } from '../../../src/base/clock.js'
import { seededRandom } from '../../../src/base/random.js'
import { connect, connectRedlock } from '../../../src/index.js'
import { routedOptions } from '../../../src/testing/connector.js'
import { EngineNode } from '../../../src/testing/engine-node.js'
import { FaultScope } from '../../../src/testing/fault-scope.js'
import { Network } from '../../../src/testing/network.js'
import { Participants } from '../../../src/testing/participants.js'
import { describeKeys } from '../../support/checkers/index.js'

export const MAX_TTL_MS = 5000

const EVICT =
  "if ARGV[1] == 'allkeys-lru' or redis.call('PTTL', KEYS[1]) >= 0 then redis.call('DEL', KEYS[1]) end"

const clientOf = ({ engine }, route) => new Redis({ ...routedOptions(engine.dial, route), lazyConnect: true })

/** The processes of an app, their Redis, the nodes of their RedLock, and the network between them. */
export class Fleet {
  /** The processes that take calls. */
  apps = []
  /** The first is the Redis of caches, locks and limiters. The others are the RedLock's. */
  servers = []
  readonly network = new Network()
  private readonly started = []
  private readonly participants
  private readonly latencyMs

  constructor(
    private readonly seed,
    private readonly dice,
  ) {
    this.participants = new Participants(this.network, seed)
    this.latencyMs = dice.pick([0, 2, 10])
  }

  /** The Redis may lose writes in a restart if it `forgets`, and else is declared durable. It evicts by `policy`. */
  async start({ apps, redlockNodes, forgets, policy }) {
    Object.assign(this, { forgets, policy })
    for (let index = 0; index <= redlockNodes; index++) {
      const name = index === 0 ? 'redis' : `node-${index}`
      const config =
        index === 0 && policy !== 'noeviction' ? { maxmemory: '1gb', 'maxmemory-policy': policy } : {}
      const engine = await EngineNode.start(config, seededRandom(`${this.seed}/${name}`))
      this.servers.push({ name, engine, clock: engine.clock, faults: new FaultScope() })
    }
    for (let index = 0; index < apps; index++) this.startApp()
  }

  startApp() {
    const paths = this.servers.map(() => new FaultScope())
    const app = this.participants.addApp(({ clock, random, route }) => {
      const [redis, ...nodes] = this.servers.map((server, index) =>
        clientOf(server, route(this.latency(), server.faults, paths[index])),
      )
      const holdfast = connect(redis, { clock, random, durable: !this.forgets })
      const redlock =
        nodes.length > 0 ? connectRedlock(nodes, { clock, random, maxTtl: MAX_TTL_MS }) : undefined
      const instances = redlock ? [holdfast, redlock] : [holdfast]
      for (const instance of instances) instance.on('outage', () => {})
      for (const instance of instances) instance.on('warning', () => {})
      return {
        ...holdfast,
        redlock,
        close: (options) => Promise.all(instances.map((instance) => instance.close(options))),
        ready: () => Promise.allSettled(instances.map((instance) => instance.ready())),
        name: `app-${this.started.length + 1}`,
        /** The faults between this process and each server. */
        paths,
        /** On its own clock, so that the app's code stops when the process does. */
        sleep: (ms) => sleep(clock, ms),
      }
    })
    void app.ready().then(() => (app.isReady = true))
    this.apps.push(app)
    this.started.push(app)
  }

  /** An idle process that no fault strikes. Locks assume that someone tells a Redis that it has restarted empty. */
  startWitness() {
    const witness = this.participants.addApp(({ clock, random, route }) =>
      connect(clientOf(this.servers[0], route()), { clock, random }),
    )
    witness.on('outage', () => {})
    witness.ready().catch(() => {})
  }

  /** Gives the process no more calls, and starts another. */
  replace(app) {
    this.apps = this.apps.filter((other) => other !== app)
    this.startApp()
  }

  closings() {
    return this.started
      .filter((app) => !app.isKilled)
      .map(({ name, clock, faults }) => ({
        process: name,
        timers: clock.pendingTimers,
        connections: faults.connections.length,
      }))
  }

  async keys() {
    const keysOf = async (server) => {
      const redis = clientOf(server, new Network().route('inspector'))
      const keys = await describeKeys(redis)
      redis.disconnect()
      return keys.map((found) => ({ ...found, key: `${server.name} ${found.key}` }))
    }
    return (await Promise.all(this.servers.map(keysOf))).flat()
  }

  /** Deletes some of the keys that the policy lets Redis evict. */
  async evict(share) {
    const redis = clientOf(this.servers[0], new Network().route('evictor')).on('error', () => {})
    for (const key of (await redis.keys('*')).sort()) {
      if (this.dice.chance(share)) await redis.eval(EVICT, 1, key, this.policy)
    }
    redis.disconnect()
  }

  async stop() {
    await this.participants.close()
    await Promise.all(this.servers.map(({ engine }) => engine.close()))
  }

  private latency() {
    const scope = new FaultScope()
    for (const way of ['requests', 'replies']) scope.delay(this.dice.between(0, this.latencyMs), way)
    return scope
  }
}
