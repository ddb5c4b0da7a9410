import type { Clock } from '../base/clock.js'
import { wait } from '../base/wait.js'
import type { Database } from './database.js'
import type { Message } from './session.js'

/** A `PGlite`, named by its shape. */
export interface PgLite {
  readonly closed: boolean
  isInTransaction(): boolean
}

interface Internals extends PgLite {
  _checkReady(): Promise<void>
  /** `query`, `exec` and `transaction` each run inside it. */
  _runExclusiveTransaction<T>(work: () => Promise<T>): Promise<T>
  execProtocolStream(message: Uint8Array, options?: object): Promise<(Message & { fields?: unknown[] })[]>
}

/** How long a query waits for a transaction that the app has opened with a plain BEGIN. */
const TIMEOUT_MS = 5000
const RETRY_MS = 5

export const isPglite = (value: unknown) =>
  typeof (value as Internals | undefined)?.execProtocolStream === 'function'

/** The protocol's Query message. */
function queryMessage(sql: string): Uint8Array {
  const message = Buffer.from(`Q\0\0\0\0${sql}\0`)
  message.writeInt32BE(message.length - 1, 1)
  return message
}

export function openPglite(given: PgLite, clock: Clock): Database {
  const db = given as Internals
  const runExclusive = db._runExclusiveTransaction.bind(db)
  const execute = db.execProtocolStream.bind(db)
  let isClosed = false

  // There is one connection. Only under its lock is it certain that a query joins no transaction of the app's.
  async function query(sql: string): Promise<string | undefined> {
    for (let waitedMs = 0; waitedMs < TIMEOUT_MS && !isClosed; waitedMs += RETRY_MS) {
      const messages = await runExclusive(async () => {
        await db._checkReady()
        return db.isInTransaction() ? undefined : execute(queryMessage(sql))
      })
      if (messages) return messages.findLast(({ name }) => name === 'dataRow')?.fields![0] as string
      await wait(clock, RETRY_MS, [])
    }
    throw new Error('a transaction has been left open')
  }

  return {
    isEmbedded: true,
    get hasEnded() {
      return db.closed
    },
    patienceMs: Infinity,
    queryAsApp: query,
    query,
    watch(openSession) {
      const session = openSession()
      db.execProtocolStream = async (...request) => {
        const messages = await execute(...request)
        if (!isClosed) for (const message of messages) session.observe(message)
        return messages
      }
      // The wait is outside the lock, since it may need a query of its own.
      db._runExclusiveTransaction = async (work) => {
        let settling: Promise<unknown> | undefined
        try {
          return await runExclusive(() => work().finally(() => void (settling = session.settle())))
        } finally {
          await settling
        }
      }
    },
    close() {
      isClosed = true
      return Promise.resolve()
    },
  }
}
