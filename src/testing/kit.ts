import { Redis, type RedisOptions } from 'ioredis'
import { badArgument, requireOptions } from '../base/arguments.js'
import type { Duration } from '../base/duration.js'
import { requireRealTicks } from '../base/fake-timers.js'
import { seededRandom, systemRandom } from '../base/random.js'
import { connect, type ConnectOptions, type Holdfast } from '../connect.js'
import type { CommandMatch, LoggedCommand } from './commands.js'
import { routedOptions } from './connector.js'
import { type Directives, EngineNode, type RestartOptions } from './engine-node.js'
import type { Faults } from './faults.js'
import { Network, type Route } from './network.js'
import { Participants, type ProcessControls, type TrafficControls } from './participants.js'
import { passwordOf, type Users, withUsers } from './users.js'

export interface TestKitOptions {
  /** Fixes all randomness in the engine and the library. Default: `HOLDFAST_SEED` if set, or a new one. */
  seed?: number | string
  /** Redis's directives for the engine, such as `{ maxmemory: '1mb' }`. Default: none. */
  config?: Directives
  /** ACL users with their rules, such as `{ app: 'on >secret ~hf:* &hf:* +@all' }`. Default: only `default`. */
  users?: Users
}

type ClientOptions = Omit<RedisOptions, 'Connector' | 'replyMapping'>

export type TestApp = Holdfast & ProcessControls
export type TestClient = Redis & TrafficControls

/** A fresh engine, with its time and its faults under the test's control. */
export interface TestKit extends AsyncDisposable {
  /** Print it when a test fails, and replay the test with `HOLDFAST_SEED`. */
  readonly seed: number | string
  /** Faults for every connection to the engine. */
  readonly faults: Faults
  /**
   * A new app instance, as another process would get it from `connect`. `durable` is `true` unless it is given. With a
   * `username`, it logs in as that one of the kit's `users`.
   */
  connect(options?: Omit<ConnectOptions, 'clock' | 'random'> & { username?: string }): TestApp
  /** A real ioredis client. It knows the passwords of the engine and of the kit's `users`. */
  client(options?: ClientOptions): TestClient
  /** The commands that the engine received, oldest first. */
  commands(match?: CommandMatch): LoggedCommand[]
  clearCommands(): void
  /** Moves the engine's clock alone: keys expire, buckets refill and blocking commands time out. */
  advance(duration: Duration): void
  /** Takes a snapshot, which `restart({ keepData: 'saved' })` goes back to. */
  save(): Promise<void>
  /** Replaces the engine: connections close, and scripts and CONFIG changes are forgotten. */
  restart(options?: RestartOptions): Promise<void>
  flushScripts(): Promise<void>
  /** Ends the engine and every instance and client, whatever faults stand. Leaves no handle or timer. */
  close(): Promise<void>
}

const SEED_DIGITS = 8

/** What is left over from ioredis-mock would otherwise be dropped without a word. */
function requireClientOptions(options: unknown): void {
  if (typeof options !== 'object' || options === null) {
    throw badArgument(
      'the options of client',
      "an object of ioredis's options, with no port or URL before it",
      options,
    )
  }
  if ('data' in options)
    throw badArgument('data', 'left out, and written with commands instead', options.data)
}

/**
 * Starts an engine for one test, with no port.
 *
 * @example
 * const kit = await createTestKit()
 * const app = kit.connect()
 * await app.cacheAside('product:1', load, { ttl: '10m' })
 * kit.advance('10m')
 * await kit.close()
 */
export async function createTestKit(options: TestKitOptions = {}): Promise<TestKit> {
  requireOptions('options', options, ['seed', 'config', 'users'])
  const { seed = process.env.HOLDFAST_SEED || systemRandom.hex(SEED_DIGITS), config = {}, users } = options
  if (typeof seed !== 'number' && typeof seed !== 'string')
    throw badArgument('seed', 'a number or text', seed)
  requireRealTicks()

  const node = await EngineNode.start(withUsers(config, users), seededRandom(`${seed}/engine`))
  const network = new Network()
  const participants = new Participants(network, seed)

  function open(route: Route, clientOptions?: ClientOptions): Redis {
    const password = passwordOf(config, users, clientOptions?.username)
    // The address is only a label, or warnings would speak of a Redis on localhost.
    return new Redis({
      host: 'test-kit',
      port: 0,
      password,
      ...routedOptions(node.dial, route),
      ...clientOptions,
    })
  }

  async function close(): Promise<void> {
    requireRealTicks()
    await participants.close()
    await node.close()
  }

  return {
    seed,
    faults: network.faults,
    connect: ({ username, ...connectOptions } = {}) =>
      participants.addApp(({ clock, random, route }) =>
        connect(open(route(), { lazyConnect: true, username }), {
          durable: true,
          ...connectOptions,
          clock,
          random,
        }),
      ),
    client(clientOptions = {}) {
      requireClientOptions(clientOptions)
      requireRealTicks()
      return participants.addClient((route) => open(route, clientOptions))
    },
    commands: (match) => network.commands(match),
    clearCommands: () => network.clearCommands(),
    advance: (duration) => node.clock.advance(duration),
    save: () => node.save(),
    async restart(restartOptions = {}) {
      requireOptions('the options of restart', restartOptions, ['keepData'])
      await node.restart(restartOptions)
    },
    flushScripts: () => node.flushScripts(),
    close,
    [Symbol.asyncDispose]: close,
  }
}
