import type { Session } from './session.js'

/** What the follower needs of a driver. Each query is a transaction of its own, and gives its last value. */
export interface Database {
  /** Only this process can write to it. */
  readonly isEmbedded: boolean
  /** The owner has ended it. */
  readonly hasEnded: boolean
  /** How long a statement may be held back before the driver would fail it. */
  readonly patienceMs: number
  /** With the role and the search path that the app's own queries have. */
  queryAsApp(sql: string): Promise<string | undefined>
  /** It waits behind none of the app's queries, where the driver can help that. */
  query(sql: string): Promise<string | undefined>
  /** Shows every connection's messages to a session of its own, until `close`. */
  watch(openSession: () => Session): void
  close(): Promise<void>
}

/** The SQLSTATE of a server's error. */
export const sqlStateOf = (error: unknown) => (error as { code?: unknown } | undefined)?.code
