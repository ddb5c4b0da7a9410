import { type Duplex, PassThrough } from 'node:stream'
import { Redis } from 'ioredis'
import type { Random } from '../base/random.js'
import { streamConnector } from '../server/client.js'
import type { DirectiveValue } from '../server/config/object.js'
import { startServer } from '../server/embedded.js'
import type { Server } from '../server/server.js'
import { TestClock } from './test-clock.js'

/** Redis's directives, such as `{ maxmemory: '1mb' }`. */
export type Directives = Record<string, DirectiveValue>

export interface RestartOptions {
  /**
   * With `true` the keys survive, as with a log that is synced on every write. With `'saved'` those of the last `save`
   * come back, as after a crash of a default Redis. Default: `false`.
   */
  keepData?: boolean | 'saved'
}

type SavedKey = [db: number, key: Buffer, expiresAt: number, dump: Buffer]

/** An engine that can be restarted under its clients. */
export class EngineNode {
  private readonly streams = new Set<Duplex>()
  private accepting = true
  private snapshot: SavedKey[] = []
  // One restart at a time, and none after the close.
  private turn: Promise<unknown> = Promise.resolve()

  private constructor(
    readonly clock: TestClock,
    private readonly hasFiles: boolean,
    private readonly create: () => Promise<Server>,
    private engine: Server | undefined,
  ) {}

  static async start(directives: Directives, random: Random): Promise<EngineNode> {
    const clock = new TestClock()
    const create = () => startServer({ ...directives, clock, random })
    return new EngineNode(clock, directives.dir !== undefined, create, await create())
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
    return this.inTurn(async (engine) => void (await administer(engine, (redis) => redis.script('FLUSH'))))
  }

  save(): Promise<void> {
    return this.inTurn(async (engine) => void (this.snapshot = await administer(engine, saveKeys)))
  }

  restart({ keepData = false }: RestartOptions = {}): Promise<void> {
    return this.inTurn(async (engine) => {
      this.hangUp()
      if (keepData !== 'saved') this.snapshot = keepData ? await administer(engine, saveKeys) : []
      await engine.shutdown({ now: true })
      this.engine = await this.create()
      if (this.hasFiles) await administer(this.engine, (redis) => redis.flushall())
      if (keepData) await administer(this.engine, (redis) => restoreKeys(redis, this.snapshot))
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

  private inTurn(action: (engine: Server) => Promise<void>): Promise<void> {
    const done = this.turn.then(() => this.engine && action(this.engine))
    this.turn = done.catch(() => {})
    return done
  }
}

/** A connection that no password or rule binds, whatever a test has done to the users. */
function openAsSuperuser(server: Server): Duplex {
  const { acl, sessions } = server.engine
  const before = sessions.size
  const stream = server.openStream()
  const session = [...sessions.values()][before]
  if (session) Object.assign(session, { user: acl.superuser, hasAuthenticated: true })
  return stream
}

async function administer<T>(engine: Server, task: (redis: Redis) => Promise<T>): Promise<T> {
  const redis = new Redis({ Connector: streamConnector(() => openAsSuperuser(engine)), retryStrategy: null })
  try {
    return await task(redis)
  } finally {
    redis.disconnect()
  }
}

async function saveKeys(redis: Redis): Promise<SavedKey[]> {
  const saved: SavedKey[] = []
  for (const [, db] of (await redis.info('keyspace')).matchAll(/^db(\d+):/gm)) {
    await redis.select(Number(db))
    for (const key of await redis.keysBuffer('*')) {
      const [expiresAt, dump] = await Promise.all([redis.pexpiretime(key), redis.dumpBuffer(key)])
      // RESTORE takes 0 for no expiry. A key that expired just now has no dump.
      if (dump) saved.push([Number(db), key, Math.max(0, expiresAt), dump])
    }
  }
  return saved
}

async function restoreKeys(redis: Redis, saved: SavedKey[]): Promise<void> {
  for (const [db, key, expiresAt, dump] of saved) {
    await Promise.all([redis.select(db), redis.restore(key, expiresAt, dump, 'REPLACE', 'ABSTTL')])
  }
}
