import { connect } from 'node:net'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, vi } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'
import type { CommandLike } from './commands.js'
import type { FuzzOptions } from './fuzz.js'
import { fuzz } from './fuzz.js'
import { Pair } from './pair.js'
import { show, Wire } from './wire.js'

export { anyOrder, exact, near, normalised, shapeOnly } from './commands.js'

/** The engine and a redis-server side by side. Each test starts with both empty and with one fresh client. */
class Rig {
  /** What `createEngine` and `startRedis` gave. */
  servers: { engine; redis }
  /** The client behind `same`. */
  client: Pair
  #observer: Pair
  #clients: Pair[] = []
  #originalSettings = new Map()

  constructor(readonly protocol: number) {}

  /** Sends the commands to both servers and expects the same replies. Gives the last, as plain JavaScript. */
  same = (...commands: CommandLike[]) => this.client.same(...commands)

  /** Another client, closed after the test. */
  async connect() {
    const client = this.#open()
    this.#clients.push(client)
    // HELLO's reply names the server and the connection, so it is not compared.
    const greeting = this.protocol === 3 ? ['HELLO', 3] : ['PING']
    for (const wire of [client.engine, client.redis])
      expect(await wire.call(...greeting)).not.toBeInstanceOf(Error)
    return client
  }

  /** CONFIG SET on both servers, undone after the test. */
  async configure(settings) {
    for (const [name, value] of Object.entries(settings)) {
      const [, original] = await this.#observer.redis.call('CONFIG', 'GET', name)
      if (!this.#originalSettings.has(name)) this.#originalSettings.set(name, original)
      expect(await this.#observer.same(['CONFIG', 'SET', name, value])).toBe('OK')
    }
  }

  /** Runs seeded command sequences. A difference fails the test with its seed and a short reproduction. */
  async fuzz(options: FuzzOptions) {
    const listener = await this.connect()
    if (options.notifications) {
      await this.configure({ 'notify-keyspace-events': `E${options.notifications}` })
      await listener.same('PSUBSCRIBE *')
    }
    const difference = (at, engine, redis) => ({ at, report: `engine: ${engine}\nredis:  ${redis}` })

    await fuzz(options, this.protocol, async (commands) => {
      await this.#observer.same('FLUSHALL')
      const client = await this.connect()
      const results = await client.run(commands)
      this.#clients.pop().close()
      const [engineHeard, redisHeard] = (await listener.arrived()).map((messages) =>
        messages.map(show).join('\n'),
      )
      const at = results.findIndex(({ engine, redis }) => engine !== redis)
      if (at >= 0) return difference(at, results[at].engine, results[at].redis)
      return engineHeard === redisHeard ? undefined : difference(commands.length, engineHeard, redisHeard)
    })
  }

  async begin(servers) {
    this.servers = servers
    this.#observer = this.#open()
    await this.#observer.same('FLUSHALL')
    this.client = await this.connect()
  }

  async end() {
    for (const client of this.#clients.splice(0)) client.close()
    for (const setting of this.#originalSettings) await this.#observer.same(['CONFIG', 'SET', setting])
    this.#originalSettings.clear()
    // A client that a server has not yet seen leave would take the next test's data.
    await vi.waitFor(async () => expect(await this.#observer.blockedClients()).toEqual([0, 0]), {
      interval: 2,
    })
    this.#observer.close()
  }

  #open() {
    const { engine, redis } = this.servers
    const socket = connect({ host: redis.host, port: redis.port, noDelay: true })
    return new Pair(new Wire(engine.openStream()), new Wire(socket), this.#observer)
  }
}

/** Declares `define`'s tests once for each protocol. Left out where there is no redis-server, or unless `isThere`. */
export function describeAgainstRedis(title, define: (rig: Rig) => void, options = {}) {
  const { protocols = [2, 3], config = {}, redisConfig = {}, isThere = has('redis-server') } = options
  describe.runIf(isThere)(title, () => {
    const servers = { engine: undefined, redis: undefined }
    beforeAll(async () => {
      servers.redis = await startRedis({ ...config, ...redisConfig })
      servers.engine = await createEngine(config)
    })
    afterAll(() => Promise.all([servers.engine?.close(), servers.redis?.stop()]))

    describe.each(protocols)('in RESP%i', (protocol) => {
      const rig = new Rig(protocol)
      beforeEach(() => rig.begin(servers))
      afterEach(() => rig.end())
      define(rig)
    })
  })
}
