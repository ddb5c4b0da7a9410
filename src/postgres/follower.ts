import { wait } from '../base/wait.js'
import type { Client } from '../client/client.js'
import { flag, ignored, integer, text, tuple } from '../client/replies.js'
import { defineScript } from '../client/script.js'
import type { Writer } from '../patterns/cache/writer.js'
import beginPassLua from './begin-pass.lua'
import { ALL_ROWS, Changes } from './changes.js'
import type { Database } from './database.js'
import endPassLua from './end-pass.lua'
import { quoteName, quotePath, quoteText, quoteTexts } from './names.js'
import { classify, inspection, problemOf, remedy, type Source, type Status, type Table } from './setup.js'
import type { Tags } from './tags.js'

const BEGIN_PASS = defineScript(beginPassLua, tuple(flag, integer, text))
const END_PASS = defineScript(endPassLua, ignored)

/** LISTEN would be sooner, but does not pass PgBouncer, and NOTIFY makes the writers commit one at a time. */
const POLL_MS = 40
const LONGEST_BEAT_MS = 250
const CURSOR_LIFE_MS = 86_400_000
/** A repair that waits for a lock holds up the table's writers. */
const REPAIR_PAUSE_MS = 1000

/** Every change before it has been invalidated. It is kept in Redis, with the entries that it speaks for. */
interface Cursor {
  readonly snapshot: string
  readonly epoch: string
  /** The last transaction to leave a statement unrecorded, or null while such a one may yet commit. */
  readonly skips: string | null
  /** For each table. */
  readonly fingerprints: readonly (string | null)[]
}

/** What the SQL function `poll` gives. */
interface Poll extends Omit<Cursor, 'fingerprints'> {
  /** No change that the cursor had not seen has been deleted. */
  readonly isComplete: boolean | null
  readonly keys: Record<string, string>
}

export interface FollowerDeps {
  readonly client: Client
  readonly writer: Writer
  readonly db: Database
  readonly source: Source
  readonly tags: Tags
  readonly maxLagMs: number
  readonly delayMs: number
}

const orNull = (text: string | null | undefined) => (text ? quoteText(text) : 'NULL')

/**
 * Turns the change table into invalidations. A pass notes Redis's time, reads what was committed since the cursor,
 * and invalidates it. A *beat* is a pass that also checks the triggers, and then lets the heartbeats stand until
 * `maxLag` after the time that it noted. So however late any step runs, no heartbeat outlasts what was seen.
 *
 * Processes with the same declaration share a cursor, and one of them at a time makes the passes.
 */
export class Follower {
  private readonly id: string
  private readonly beatMs: number
  private readonly leaseMs: number
  private readonly stateKeys: readonly [lease: string, cursor: string]
  private readonly heartbeats: { key: string; index: number; column: string | undefined }[]
  private readonly stopping = new AbortController()
  private running: Promise<unknown> = Promise.resolve()
  private nextCatchUp: Promise<void> | undefined
  private nextBeatAt = -Infinity
  private nextRepairAt = -Infinity
  /** The tables that the last beat found without all their triggers. */
  private unrecorded: Table[] = []

  constructor(private readonly deps: FollowerDeps) {
    const { client, source, tags, maxLagMs } = deps
    this.id = client.nextId()
    this.beatMs = Math.min(LONGEST_BEAT_MS, Math.floor(maxLagMs / 4))
    this.leaseMs = 2 * this.beatMs
    const declared = source.tables.map(({ token, columns, kinds }) => [
      token,
      columns.map((c) => [c, kinds[c]]),
    ])
    const name = tags.nameOf(source.schema, declared)
    this.stateKeys = [client.keys.of('follower', name), client.keys.of('cursor', name)]
    this.heartbeats = source.tables.flatMap((table, index) =>
      [undefined, ...table.columns].map((column) => ({
        key: tags.heartbeatKey(table, column),
        index,
        column,
      })),
    )
  }

  get heartbeatKeys(): string[] {
    return this.heartbeats.map(({ key }) => key)
  }

  /** Makes a beat that begins after this call, whoever has the lease. Callers of one moment share it. */
  catchUp(): Promise<void> {
    return (this.nextCatchUp ??= this.inTurn(async () => {
      this.nextCatchUp = undefined
      await this.pass({ isBeat: true, needsLease: false })
    }))
  }

  /** Follows until `stop`, or until the app ends its database. It never rejects. */
  async run(): Promise<void> {
    const { client, db } = this.deps
    const { signal } = this.stopping
    const pollMs = db.isEmbedded ? this.beatMs : Math.min(POLL_MS, this.beatMs)
    for (let pauseMs = pollMs; ;) {
      await wait(client.clock, pauseMs, [signal], undefined, { keepAlive: false })
      if (signal.aborted || db.hasEnded) return
      const startedAt = client.clock.monotonic()
      try {
        const hasLease = await this.inTurn(() => this.lead(startedAt))
        pauseMs = hasLease ? Math.max(1, startedAt + pollMs - client.clock.monotonic()) : this.beatMs
      } catch (error) {
        if (!signal.aborted && !db.hasEnded) this.warn(classify(error).message, classify(error).code)
        // Long enough for a process that fares better to take the lease.
        pauseMs = this.leaseMs + this.beatMs
      }
    }
  }

  stop(): void {
    this.stopping.abort()
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const working = this.running.then(work)
    this.running = working.catch(() => {})
    return working
  }

  private async lead(now: number): Promise<boolean> {
    const { db, source } = this.deps
    const isBeat = db.isEmbedded || now >= this.nextBeatAt
    if (!(await this.pass({ isBeat, needsLease: true }))) return false
    if (!isBeat) return true
    this.nextBeatAt = now + this.beatMs - POLL_MS / 2
    const schema = quoteName(source.schema)
    await db.query(`SELECT ${schema}.tidy()`)
    if (this.unrecorded.length === 0 || now < this.nextRepairAt) return true
    this.nextRepairAt = now + REPAIR_PAUSE_MS
    for (const { path } of this.unrecorded) {
      // The warning that names the table has been given, and the other tables are still to be followed.
      await db.query(`SELECT ${schema}.repair(${quoteText(quotePath(path))})`).catch(() => {})
    }
    return true
  }

  /** Gives whether it made the pass. */
  private async pass({ isBeat, needsLease }: { isBeat: boolean; needsLease: boolean }): Promise<boolean> {
    const { client, writer, source, tags, maxLagMs, delayMs } = this.deps
    const lease = [this.id, this.leaseMs]
    const [hasLease, beganAt, stored] = await client.query(BEGIN_PASS, this.stateKeys, lease)
    if (needsLease && !hasLease) return false

    const cursor = stored === '' ? undefined : (JSON.parse(stored) as Cursor)
    const [{ isComplete, keys, ...position }, statuses] = await this.poll(cursor, isBeat)
    const fingerprints = statuses?.map((status) => status?.fingerprint ?? null) ?? cursor?.fingerprints ?? []
    const hasMissedNothing =
      isComplete &&
      position.epoch === cursor?.epoch &&
      position.skips !== null &&
      position.skips === cursor.skips

    const changes = new Changes()
    for (const [index, { token }] of source.tables.entries()) {
      if (!hasMissedNothing || fingerprints[index] !== cursor.fingerprints[index])
        changes.add(token, [ALL_ROWS])
      else if (Object.hasOwn(keys, token)) changes.add(token, keys[token]!.split(' '))
    }
    if (changes.keysByTable.size > 0) await writer.endTags(tags.endedBy(changes), delayMs)
    else if (!isBeat) return true

    const beating = statuses ? this.judge(statuses) : []
    await client.query(
      END_PASS,
      [...this.stateKeys, ...(statuses ? this.heartbeatKeys : [])],
      [
        ...lease,
        JSON.stringify({ ...position, fingerprints } satisfies Cursor),
        CURSOR_LIFE_MS,
        ...beating.map((isSound) => (isSound ? beganAt + maxLagMs : 0)),
      ],
    )
    return true
  }

  private async poll(cursor: Cursor | undefined, isBeat: boolean) {
    const { schema, tables } = this.deps.source
    const args = [
      quoteTexts(tables.map(({ token }) => token)),
      orNull(cursor?.snapshot),
      orNull(cursor?.skips),
    ]
    const poll = `${quoteName(schema)}.poll(${args.join(', ')})`
    const reply = await this.deps.db.query(
      `SELECT jsonb_build_array(${poll}, ${isBeat ? inspection(schema, tables) : 'NULL'})`,
    )
    return JSON.parse(reply!) as [Poll, (Status | null)[] | null]
  }

  /** For each heartbeat, whether the triggers still record what it stands for. */
  private judge(statuses: readonly (Status | null)[]): boolean[] {
    const { schema, tables } = this.deps.source
    this.unrecorded = tables.filter((_, index) => statuses[index]?.isRecorded === false)
    for (const [index, table] of tables.entries()) {
      const problem = problemOf(schema, table, statuses[index]!)
      if (problem) this.warn(problem, table.token)
      else if (statuses[index]!.isOutdated) {
        const message = `Each write to ${quotePath(table.path)} ends all its entries, since its triggers read a column that has changed. ${remedy(schema, [table])}`
        this.deps.client.events.warn('HOLDFAST_TRIGGER_OUTDATED', message, table.token)
      }
    }
    return this.heartbeats.map(({ index, column }) => {
      const status = statuses[index]
      return !!status?.isRecorded && (!column || status.kinds[column] === tables[index]!.kinds[column])
    })
  }

  private warn(problem: string, subject: string): void {
    const message = `Entries with rows() tags are not served while they cannot be followed. ${problem}`
    this.deps.client.events.warn('HOLDFAST_NOT_FOLLOWING', message, subject)
  }
}
