import type { Connection } from '../connection/connection.js'
import { CHECK_INTERVAL_MS } from '../connection/link.js'
import { isErrorReply } from '../failures.js'
import { integer, text, tuple } from '../replies.js'
import { defineScript } from '../script.js'
import type { Settings } from '../settings.js'
import epochLua from './epoch.lua'
import { uptimeMs, type ServerFacts } from './handshake.js'
import type { Replication } from './replication.js'

/**
 * - `first`: the server was empty, and nobody had seen it before. It may be a new one, or one that restarted.
 *   On a cluster, the record's slot may also have been moved.
 * - `emptied`: the server ran on, but the record went, by a flush or by eviction.
 * - `restart`: another run of a server, with older data or none.
 * - `failover`: a promoted replica that may lack writes which were acknowledged.
 */
export type EpochCause = 'first' | 'emptied' | 'restart' | 'failover'

/** A stretch of time in which a server, and its successors, kept every write that counted. */
export interface Epoch {
  readonly id: string
  /** Why it began. */
  readonly cause: EpochCause
  /** The last moment at which a forgotten write can have been made, in ms on the server's clock. */
  readonly beganAt: number
  /** When this process last read it, on the same clock. */
  readonly readAt: number
}

/** As stored, in JSON. `runId` and `replicationId` are those of the server that last vouched for it. */
interface EpochRecord extends Omit<Epoch, 'readAt'> {
  readonly runId: string
  readonly replicationId: string
  /** It began on another primary. */
  readonly isInherited: boolean
}

/** A server as one connection sees it now. */
export interface ServerView {
  readonly facts: ServerFacts
  readonly replication: Replication
}

export interface EpochOptions {
  readonly server: string
  /** Where the record is kept. A node of a cluster that serves no slot of ours has no such key. */
  key(): string | undefined
  /** On a cluster, by key: who last followed that record. A promoted replica has another address, and so another tracker. */
  readonly trackers?: Map<string, EpochTracker>
}

export const READ_EPOCH = defineScript(epochLua, tuple(text, integer))

/** How long after its start a server may first be within reach. */
const LONGEST_OPENING_MS = 30_000
const ID_DIGITS = 12
const REDIRECTION = /^(MOVED|ASK|TRYAGAIN) /

function parseRecord(stored: string): EpochRecord | undefined {
  try {
    const record = JSON.parse(stored) as EpochRecord
    return typeof record.id === 'string' ? record : undefined
  } catch {
    return undefined
  }
}

/** Whether it is the same run, and has been a primary throughout. Its first replica gives it a new id, but no previous one. */
function continues(record: EpochRecord, { facts, replication }: ServerView): boolean {
  const isSameHistory = record.replicationId === replication.id || replication.previousId === undefined
  return record.runId === facts.runId && isSameHistory
}

// A restart from a snapshot sets the previous id too, but only a replica has received anything.
const wasReplica = ({ info }: ServerFacts) => Number(info.get('total_net_repl_input_bytes')) > 0

function wasPromotedFrom(record: EpochRecord, { facts, replication }: ServerView): boolean {
  return replication.previousId === record.replicationId && wasReplica(facts)
}

/**
 * Follows the epoch of one primary. Where it cannot be shown that the server kept what it acknowledged, it did not. The
 * evidence is the record, the server's INFO, and what this process saw and wrote before.
 */
export class EpochTracker {
  /** Known once a connection has been opened. */
  current: Epoch | undefined
  private seen: { record: EpochRecord; key: string; at: number } | undefined
  private endedId: string | undefined
  private unconfirmedWrites = 0
  /** A replica with this offset has all that this process wrote without a replica's word. Infinity until INFO says. */
  private unconfirmedUpTo = -Infinity

  constructor(
    private readonly settings: Settings,
    private readonly options: EpochOptions,
  ) {}

  get hasUncoveredWrites(): boolean {
    return this.unconfirmedUpTo === Infinity && !this.settings.isDurable
  }

  /** A write counted although no replica had confirmed it. */
  wroteAlone(): void {
    this.unconfirmedWrites++
    this.unconfirmedUpTo = Infinity
  }

  /** Call it before a WAIT or an INFO is sent, and its result with the offset that covers the writes up to then. */
  beginCovering(): (offset: number) => void {
    const writes = this.unconfirmedWrites
    return (offset) => {
      if (writes === this.unconfirmedWrites) this.unconfirmedUpTo = Math.min(this.unconfirmedUpTo, offset)
    }
  }

  /** Reads the record in the same round trip as `viewing`, and replaces it if it does not hold for that server. */
  async follow(connection: Connection, viewing: Promise<ServerView>): Promise<ServerView> {
    const key = this.options.key()
    let seenBefore = this.seen
    const firstReading = this.exchange(connection, key, [])
    // Where both fail, the view has the better reason.
    firstReading.catch(() => {})
    const view = await viewing
    let reading = await firstReading
    const firstFound = reading && parseRecord(reading[0])
    while (key !== undefined && reading !== undefined) {
      const [stored, now] = reading
      // Another connection has adopted a record since this one was asked for, so this one may be the older.
      const mayBeOutdated = this.seen !== seenBefore && stored !== JSON.stringify(this.seen!.record)
      seenBefore = this.seen
      if (mayBeOutdated) {
        reading = await this.exchange(connection, key, [])
        continue
      }
      const witness = this.witnessFor(key, view)
      const due = this.judge(parseRecord(stored), key, view, witness, now)
      const wanted = JSON.stringify(due)
      if (wanted !== stored) reading = await this.exchange(connection, key, [stored, wanted])
      if (reading?.[0] !== wanted) continue
      const ended = [witness.seen?.record, firstFound].find((record) => record && record.id !== due.id)
      this.adopt(due, key, ended, now)
      return view
    }
    return this.goWithoutRecord(view)
  }

  /** Gives nothing while the record's slot is being moved. */
  private async exchange(connection: Connection, key: string | undefined, args: string[]) {
    try {
      return key === undefined ? undefined : await connection.call(READ_EPOCH, [key], args)
    } catch (error) {
      if (this.options.trackers && isErrorReply(error) && REDIRECTION.test(error.message)) return undefined
      throw error
    }
  }

  private witnessFor(key: string, view: ServerView): EpochTracker {
    return this.seen && continues(this.seen.record, view) ? this : (this.options.trackers?.get(key) ?? this)
  }

  /** The record that should stand. */
  private judge(
    found: EpochRecord | undefined,
    key: string,
    view: ServerView,
    witness: EpochTracker,
    now: number,
  ): EpochRecord {
    const { isDurable, replicas, random, clock } = this.settings
    const { facts, replication } = view
    const { seen } = witness
    const here = { runId: facts.runId, replicationId: replication.id }
    const begin = (cause: EpochCause, beganAt = now): EpochRecord => ({
      id: random.hex(ID_DIGITS),
      cause,
      beganAt,
      ...here,
      isInherited: false,
    })

    const isSameServer = seen !== undefined && continues(seen.record, view)
    const isOwn = found !== undefined && continues(found, view)
    // Slots were moved, and the record has a new place.
    if (isSameServer && seen.key !== key && !isOwn) return { ...seen.record, ...here }
    if (isDurable) return found ?? begin(seen ? 'emptied' : 'first')

    const sawOther = seen !== undefined && !isSameServer
    // The server before this one took writes until this one started, or for as long as this process saw it.
    const lastSeenAt = sawOther ? now - (clock.monotonic() - seen.at) + CHECK_INTERVAL_MS : 0
    const replacedAt = Math.round(Math.min(now, Math.max(this.startOf(facts, now), lastSeenAt)))
    if (found === undefined) {
      if (isSameServer) return begin('emptied')
      if (sawOther) return begin('restart', replacedAt)
      // Until now, perhaps nobody could say that it has restarted: a proxy or a readiness probe opens its address only
      // later, and a cluster refuses writes at first.
      return begin('first', Math.min(now, replacedAt + LONGEST_OPENING_MS))
    }
    if (!isOwn && !wasPromotedFrom(found, view)) {
      return wasReplica(facts) ? begin('failover') : begin('restart', replacedAt)
    }

    const isInherited = found.isInherited || !isOwn
    const sawLater = sawOther && seen.record.id !== found.id
    const lacksWrites = sawOther && replication.previousOffset < witness.unconfirmedUpTo
    const confirmsNothing = !isOwn && (!facts.canWait || replicas === 0)
    if (found.id === witness.endedId || (isInherited && (sawLater || lacksWrites || confirmsNothing))) {
      return begin('failover')
    }
    // Whoever found the server empty could not know that it had been in use.
    if (sawLater && found.cause === 'first')
      return { ...found, cause: 'restart', beganAt: replacedAt, ...here }
    return { ...found, ...here, isInherited }
  }

  private startOf(facts: ServerFacts, now: number): number {
    return now - uptimeMs(facts, this.settings.clock.monotonic())
  }

  private adopt(record: EpochRecord, key: string, ended: EpochRecord | undefined, readAt: number): void {
    const { clock, events } = this.settings
    const { seen } = this
    if (seen?.record.runId !== record.runId) this.unconfirmedUpTo = -Infinity
    this.seen = { record, key, at: clock.monotonic() }
    this.current = { ...record, readAt }
    this.options.trackers?.set(key, this)
    if (ended === undefined || ended.id === this.endedId) return
    this.endedId = ended.id
    events.emit('epoch:ended', { server: this.options.server, cause: record.cause })
  }

  /** Until the record can be read, a server that is new to us gets an epoch that nothing stored is part of. */
  private goWithoutRecord(view: ServerView): ServerView {
    const { clock, random } = this.settings
    if (this.seen && !continues(this.seen.record, view) && this.current?.id === this.seen.record.id)
      this.current = undefined
    this.current ??= {
      id: random.hex(ID_DIGITS),
      cause: 'restart',
      beganAt: Math.round(this.startOf(view.facts, clock.now())),
      readAt: clock.now(),
    }
    return view
  }
}
