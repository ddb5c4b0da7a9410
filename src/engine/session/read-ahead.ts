import type { ServerContext } from '../dispatch/server-context.js'
import { OFF_HEAP_WEIGHT } from '../keyspace/budget.js'
import { ProtocolError, type RequestParser, RequestRefused } from '../resp/request-parser.js'

/** A smaller database stays in the processor's caches by itself. */
export const FEWEST_KEYS_TO_PREFETCH = 8192
const MOST_REQUESTS = 16

/**
 * Gives a pipeline's requests one by one, but parses a few early and has their keys fetched from memory together.
 * In a large database, a command would otherwise spend a third of its time waiting for its own.
 */
export class ReadAhead {
  /** The weight of the request that was given last. */
  lastWeight = 0
  private early: { argv: string[]; bytes: number; weight: number }[] = []
  /** Where the keys probably are: that of the request before the early ones, and then theirs. */
  private rows: readonly number[] = []
  private given = 0
  private earlyBytes = 0
  private earlyWeight = 0
  /** Met while reading ahead, and due after the requests before it. */
  private error: ProtocolError | RequestRefused | undefined

  constructor(
    private readonly parser: RequestParser,
    private readonly context: Pick<ServerContext, 'db' | 'engine'>,
  ) {}

  /** Bytes received and not yet given as a request. */
  get pendingBytes(): number {
    return this.earlyBytes + this.parser.pendingBytes
  }

  /** What those bytes count for in the budget. */
  get weight(): number {
    const { parser } = this
    return this.earlyWeight + parser.unfinishedWeight + Math.floor(parser.waitingBytes * OFF_HEAP_WEIGHT)
  }

  /** As the parser's `next`. */
  next(): string[] | undefined {
    if (this.earlyBytes > 0) return this.takeEarly()
    if (this.error) this.throwError(this.error)
    const argv = this.parser.next()
    this.lastWeight = this.parser.weight
    if (argv && this.context.db.size >= FEWEST_KEYS_TO_PREFETCH && this.parser.pendingBytes > 0)
      this.readAfter(argv)
    return argv
  }

  private throwError(error: Error): never {
    this.error = undefined
    throw error
  }

  private takeEarly(): string[] {
    const { argv, bytes, weight } = this.early[this.given++]!
    this.context.db.table.expectRow(this.rows[this.given])
    this.earlyWeight -= weight
    this.lastWeight = weight
    this.earlyBytes -= bytes
    if (this.earlyBytes === 0) {
      this.early = []
      this.given = 0
    }
    return argv
  }

  private readAfter(first: string[]): void {
    const { db, engine } = this.context
    const keys: string[] = []
    for (let argv: string[] | undefined = first; argv?.length; argv = this.parseEarly()) {
      const key = engine.commands.find(argv)?.likelyKey(argv)
      // A command with no key, such as AUTH, CONFIG or SELECT, may change how the next is parsed or where its key is.
      if (key === undefined || keys.push(key) === MOST_REQUESTS) break
    }
    this.rows = keys.length > 1 ? db.table.prefetch(keys) : []
    db.table.expectRow(this.rows[0])
  }

  private parseEarly(): string[] | undefined {
    const { parser } = this
    const start = parser.consumed
    try {
      const argv = parser.next()
      if (argv === undefined) return undefined
      const bytes = parser.consumed - start
      this.early.push({ argv, bytes, weight: parser.weight })
      this.earlyBytes += bytes
      this.earlyWeight += parser.weight
      return argv
    } catch (error) {
      if (!(error instanceof ProtocolError || error instanceof RequestRefused)) throw error
      this.error = error
      return undefined
    }
  }
}
