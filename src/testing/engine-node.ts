import { type Duplex, PassThrough } from 'node:stream'
import type { Random } from '../base/random.js'
import type { DirectiveValue } from '../server/config/object.js'
import { startServer } from '../server/embedded.js'
import { persistence } from '../server/persistence/index.js'
import type { Server } from '../server/server.js'
import { load, snapshotOf } from './snapshot.js'
import { TestClock } from './test-clock.js'

/** Redis's directives, such as `{ maxmemory: '1mb' }`. */
export type Directives = Record<string, DirectiveValue>

export interface RestartOptions {
  /**
   * With `true` keys and functions survive, as with a log that is synced on every write. With `'saved'` those of
   * the last `save` come back, as after a crash of a default Redis. Default: `false`.
   */
  keepData?: boolean | 'saved'
}

/** An engine that can be restarted under its clients. */
export class EngineNode {
  private readonly streams = new Set<Duplex>()
  private accepting = true
  private snapshot: Buffer[] = []
  // One restart at a time, and none after the close.
  private turn: Promise<unknown> = Promise.resolve()

  private constructor(
    readonly clock: TestClock,
    private readonly create: () => Promise<Server>,
    private engine: Server | undefined,
  ) {}

  static async start(directives: Directives, random: Random): Promise<EngineNode> {
    const clock = new TestClock()
    const create = () => startServer({ ...directives, clock, random })
    return new EngineNode(clock, create, await create())
  }

  /** A connection. While the engine is down, it fails as one to a closed port does. */
  dial = (): Duplex => {
    if (!this.engine || !this.accepting) {
      const refusal = Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' })
      return new PassThrough().destroy(refusal)
    }
    const stream = this.engine.openStream()
    this.streams.add(stream)
    return stream.once('close', () => this.streams.delete(stream))
  }

  flushScripts(): Promise<void> {
    return this.inTurn(({ engine }) => engine.scripts.flush())
  }

  save(): Promise<void> {
    return this.inTurn((engine) => void (this.snapshot = snapshotOf(engine)))
  }

  restart({ keepData = false }: RestartOptions = {}): Promise<void> {
    return this.inTurn(async (engine) => {
      this.hangUp()
      if (keepData !== 'saved') this.snapshot = keepData ? snapshotOf(engine) : []
      await engine.shutdown({ now: true })
      const next = (this.engine = await this.create())
      // With a `dir` it has just loaded its files: their data is replaced, and they are written anew.
      next.engine.atomically(() => {
        load(this.snapshot, next, { skipExpiredAt: next.engine.now })
        next.service(persistence)!.datasetReplaced()
      })
      this.accepting = true
    })
  }

  close(): Promise<void> {
    return this.inTurn((engine) => {
      this.hangUp()
      this.engine = undefined
      return engine.shutdown({ now: true })
    })
  }

  private hangUp(): void {
    this.accepting = false
    for (const stream of this.streams) stream.destroy()
  }

  private inTurn(action: (engine: Server) => Promise<void> | void): Promise<void> {
    const done = this.turn.then(() => this.engine && action(this.engine))
    this.turn = done.catch(() => {})
    return done
  }
}
