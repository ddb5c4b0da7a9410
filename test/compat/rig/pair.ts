import { expect, vi } from 'vitest'
import type { Command, CommandLike } from './commands.js'
import { comparable, spell, toCommand } from './commands.js'
import type { Wire } from './wire.js'
import { encodeCommand, plain, show } from './wire.js'

const DRAIN_MARK = 'holdfast-drained'

/** One client, twice: a connection to the engine and one to redis-server. */
export class Pair {
  #queued: Command[] = []

  constructor(
    readonly engine: Wire,
    readonly redis: Wire,
    /** Another client, which can look at the servers while this one is blocked. */
    private readonly observer?: Pair,
  ) {}

  /** Pipelines the commands to both servers and expects the same replies. Gives the last, as plain JavaScript. */
  async same(...commands: CommandLike[]) {
    const results = await this.run(commands.map(toCommand))
    for (const { command, engine, redis } of results) expect(engine, spell(command)).toBe(redis)
    return results.at(-1)?.value
  }

  /** As `same`, but gives both sides' replies and leaves the comparison to the caller. */
  async run(commands: Command[]) {
    this.send(...commands)
    const [fromEngine, fromRedis] = await this.#both((wire) => wire.readMany(commands.length))
    return commands.map((command, i) => {
      const texts = comparable(command, fromEngine[i], fromRedis[i], this.#queued)
      const isQueued = show(fromRedis[i]) === '+QUEUED'
      if (isQueued) this.#queued.push(command)
      else if (/^(exec|discard|reset)$/i.test(command.args[0])) this.#queued = []
      return { command, ...texts, value: plain(fromRedis[i]) }
    })
  }

  /** Sends without reading a reply. */
  send(...commands: CommandLike[]) {
    this.write(commands.map((command) => encodeCommand(toCommand(command).args)).join(''))
  }

  /** Sends raw latin1 bytes. */
  write(bytes: string) {
    this.engine.write(bytes)
    this.redis.write(bytes)
  }

  /** Sends a blocking command, and resolves once both servers have blocked this client. */
  async block(command: CommandLike) {
    const before = await this.observer.blockedClients()
    this.send(command)
    const after = before.map((count) => count + 1)
    await vi.waitFor(async () => expect(await this.observer.blockedClients()).toEqual(after), {
      interval: 2,
      timeout: 10_000,
    })
  }

  /** How many clients are blocked, as `[engine, redis]`. */
  blockedClients() {
    return this.#both(async (wire) =>
      Number(/blocked_clients:(\d+)/.exec(await wire.call('INFO', 'clients'))[1]),
    )
  }

  /** Expects the next `count` replies or messages to be the same, and gives them. */
  async receive(count = 1) {
    return this.#expectSame(await this.#both((wire) => wire.readMany(count)))
  }

  /** Expects all that has arrived so far, such as messages, to be the same, and gives it. */
  async drain() {
    return this.#expectSame(await this.arrived())
  }

  /** As `drain`, but gives `[fromEngine, fromRedis]` and leaves the comparison to the caller. */
  arrived() {
    this.send(['PING', DRAIN_MARK])
    return this.#both(async (wire) => {
      const replies = []
      for (;;) {
        const reply = await wire.read()
        if (reply.type === 'closed' || show(reply).includes(DRAIN_MARK)) return replies
        replies.push(reply)
      }
    })
  }

  close() {
    this.engine.close()
    this.redis.close()
  }

  #both(action) {
    return Promise.all([action(this.engine), action(this.redis)])
  }

  #expectSame([fromEngine, fromRedis]) {
    expect(fromEngine.map(show)).toEqual(fromRedis.map(show))
    return fromRedis.map(plain)
  }
}
