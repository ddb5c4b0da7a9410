import type { ListNode } from '../../base/linked-list.js'
import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { unavailable } from '../../client/failures.js'
import { flag, integer, list, nullable, text, tuple, variants } from '../../client/replies.js'
import { defineCommand, defineScript, type Argument, type Script } from '../../client/script.js'
import type { Epoch } from '../../client/topology/epoch.js'
import {
  carriesTags,
  changesChannel,
  FOR_EVER,
  formatBody,
  freshMsFor,
  hasEnded,
  parseEntry,
  parseHead,
  stateKeyOf,
  writtenKeyOf,
  type Dependency,
  type Entry,
  type Target,
} from './entry.js'
import { asHeartbeat, HEARTBEAT, heartbeatLastsMs } from './heartbeat.js'
import claimLua from './lua/claim.lua'
import fillLua from './lua/fill.lua'
import pinLua from './lua/pin.lua'
import readLua from './lua/read.lua'
import renewLua from './lua/renew.lua'
import { FILL_LEASE_MS, Renewal } from './renewal.js'
import type { Tag } from './tags.js'
import { MARK_MS, type Writer } from './writer.js'

const notNew = variants({ takeover: [text], entry: [text, integer], busy: [text, integer], writing: [] })
const claimReply = (reply: unknown) =>
  Array.isArray(reply) ? notNew(reply) : (['new', integer(reply)] as const)
const notAsGiven = variants({ capped: [integer, integer, integer], refused: [], full: [] })
const fillReply = (reply: unknown) =>
  Array.isArray(reply) ? notAsGiven(reply) : (['stored', integer(reply)] as const)
const pinReply = variants({ pinned: [text, integer, integer, integer], writing: [], full: [] })

const MGET = defineCommand('mget', list(nullable(text)), { isRepeatable: true })
export const READ = defineScript(readLua, tuple(integer, list(text)), {
  takesManyKeys: true,
  isRepeatable: true,
})
export const CLAIM = defineScript(claimLua, list(claimReply))
export const PIN = defineScript(pinLua, list(pinReply))
export const FILL = defineScript(fillLua, list(fillReply))
export const RENEW = defineScript(renewLua, list(flag), { isUrgent: true })

/** A tag is pinned before the load, so it must last for the load as well as for the entry. */
const LOAD_ALLOWANCE_MS = 60_000
/** Stands for a ttl that depends on the value, until that has been loaded. */
const PROVISIONAL_TTL_MS = 300_000
/** Enough for a lease and the head of an entry. */
const HEAD_BYTES = 255
const TIMED_SPELL_MS = 10_000

/** A key's text, and the server's time unless it came from a plain MGET. */
type Reading = readonly [text: string | null, now?: number]
/** One key's part in a batched script. */
type Call = readonly [valueKey: string, stateKey: string, ...args: Argument[]]

/** A reader's tags, as they were read together with its entry. */
interface KnownTags {
  readonly askedAt: number
  readonly tags: readonly Tag[]
  readonly readings: Reading[]
}

/** An entry, as it was when a reader asked. */
export interface CachedRead {
  readonly entry: Entry
  /** Zero if the read was not timed. */
  readonly ageMs: number
  /** Zero or less for one that has expired, and -Infinity for one that may not be served at all. */
  readonly freshForMs: number
}

/** Whose load a claim does not wait for. To `'replace'` is to ignore the entry and end that load's lease too. */
export type Overtake = 'nobody' | { readonly holder: string } | 'anyone' | 'replace'
const OVERTAKE = { nobody: '', anyone: '*', replace: '!' }

/** Who asks for a lease, and on which key. */
export interface Claimant {
  readonly entryKey: string
  readonly stateKey: string
  readonly id: string
}

export interface FillLease {
  readonly claimant: Claimant
  readonly stamp: string
  /** Keeps it alive until it is deleted there, or released. */
  readonly renewal: Renewal
  /** Among the leases that are being renewed. */
  place: ListNode<FillLease> | undefined
}

interface Claim {
  readonly claimant: Claimant
  readonly request: string
}
type Claimed = readonly ['lease', FillLease] | Exclude<ReturnType<typeof notNew>, ['takeover', string]>

interface Fill extends Pick<Entry, 'freshMs' | 'staleMs' | 'dependencies' | 'payload'> {
  readonly lease: FillLease
}
type Filled = Entry | 'refused' | 'full'

const notLanded = () => unavailable('an invalidation of this key has not landed yet')

const toRedis = (ms: number) => (ms === Infinity ? FOR_EVER : ms)

/** A server that forgot may have lost marks and their deadlines, so nothing loaded before they end outlives them. */
const earliestCap = ({ cause, beganAt }: Epoch) =>
  cause === 'restart' || cause === 'failover' ? beganAt + MARK_MS : 0

/** The readers' commands. A key whose invalidation is still queued counts as unreachable. */
export class Store {
  private readonly plain: Batcher<string, Reading>
  private readonly timed: Batcher<string, Reading>
  private readonly heads: Batcher<string, Reading>
  private readonly claims: Batcher<Claim, Claimed>
  private readonly pins: Batcher<string, ReturnType<typeof pinReply>>
  private readonly fills: Batcher<Fill, Filled>
  private readonly renewals: Batcher<Call, boolean>
  /** Entries were met whose age had to be asked for. Until this moment every read asks, to stay one round trip. */
  private timedUntil = 0

  constructor(
    private readonly client: Client,
    private readonly writer: Writer,
  ) {
    const shared = { sharesResults: true }
    const mget = (keys: string[]) =>
      client.query(MGET, keys).then((texts) => texts.map((text): Reading => [text]))
    const readTo = (lastByte: number) => (keys: string[]) =>
      client.query(READ, keys, [lastByte]).then(([now, texts]) => texts.map((text): Reading => [text, now]))
    this.plain = client.batcher(mget, { ...shared, isMget: true })
    this.timed = client.batcher(readTo(-1), shared)
    this.heads = client.batcher(readTo(HEAD_BYTES), shared)
    this.claims = client.batcher((claims) => this.sendClaims(claims))
    this.fills = client.batcher((fills) => this.sendFills(fills))
    this.renewals = client.batcher((calls) => this.run(RENEW, calls, () => [client.inbox.channelPrefix]))
    // As text, so that the loads of one turn share a pin.
    const parseCalls = (calls: string[]) => calls.map((call) => JSON.parse(call) as Call)
    this.pins = client.batcher((calls) => this.run(PIN, parseCalls(calls), () => [client.nextId()]), shared)
  }

  async get(target: Target, isTimed = this.needsTime(target)): Promise<CachedRead | undefined> {
    const { entryKey, tags, policy } = target
    const batcher = isTimed ? this.timed : this.plain
    let reading: Reading
    let known: KnownTags | undefined
    if (tags.length === 0) {
      reading = await this.add(batcher, entryKey, entryKey)
    } else {
      // The reader's tags are nearly always the entry's, so they travel with it.
      const askedAt = this.client.clock.monotonic()
      if (this.writer.isPending(entryKey) || tags.some((tag) => this.writer.isPending(tag[1] ?? tag[0])))
        throw notLanded()
      const keys = tags.map((tag) => tag[0])
      keys.push(entryKey)
      known = { askedAt, tags, readings: await batcher.addAll(keys) }
      reading = known.readings.pop()!
    }
    const judged = this.judge(target, reading, known)
    const found = judged instanceof Promise ? await judged : judged
    if (isTimed || found === undefined || found.freshForMs === -Infinity) return found

    // Mostly the key expires no later than this reader would let it, and then its being there is enough.
    const { entry } = found
    const outlivesTtl = entry.staleMs > 0 || freshMsFor(entry, policy) < entry.freshMs
    if (outlivesTtl) this.timedUntil = this.client.clock.monotonic() + TIMED_SPELL_MS
    return outlivesTtl || entry.isLeased ? this.get(target, true) : found
  }

  /** `known` holds keys that were read together with the entry. */
  judge(
    { entryKey, tags, policy }: Target,
    [text, now]: Reading,
    known?: KnownTags,
  ): Promise<CachedRead> | CachedRead | undefined {
    const entry = text ? parseEntry(text) : undefined
    if (entry === undefined || !this.isOfThisEpoch(entryKey, entry.stamp)) return undefined
    const ageMs = now === undefined ? 0 : now - entry.storedAt
    const { dependencies } = entry
    // Mostly they are just the reader's tags, and nothing more is to be asked or awaited.
    const areTags =
      dependencies.length === tags.length && tags.every((tag, at) => tag[0] === dependencies[at]![0])
    const isUsable = (areTags || carriesTags(entry, tags)) && !(now !== undefined && hasEnded(entry, now))
    const freshForMs = isUsable ? freshMsFor(entry, policy) - ageMs : -Infinity
    if (!isUsable || dependencies.length === 0) return { entry, ageMs, freshForMs }
    const limitedTo = (lastMs: number) => ({ entry, ageMs, freshForMs: Math.min(freshForMs, lastMs) })
    if (known && areTags) return limitedTo(this.lastMsOf(dependencies, known.readings, known.askedAt))
    return this.check(dependencies, known).then(limitedTo)
  }

  /** For how long all the dependencies stay fresh, or -Infinity if one has ended. */
  async check(dependencies: readonly Dependency[], known?: KnownTags): Promise<number> {
    const askedAt = known?.askedAt ?? this.client.clock.monotonic()
    const byKey = new Map(known?.tags.map(([key], index) => [key, known.readings[index]]))
    const readings = await Promise.all(
      dependencies.map(
        async (each) => byKey.get(each[0]) ?? this.add(this.heads, each[0], each[0], writtenKeyOf(each)),
      ),
    )
    return this.lastMsOf(dependencies, readings, askedAt)
  }

  private lastMsOf(
    dependencies: readonly Dependency[],
    readings: readonly Reading[],
    askedAt: number,
  ): number {
    let lastMs = Infinity
    for (let index = 0; index < dependencies.length; index++) {
      const [key, stamp, until] = dependencies[index]!
      const [text, now] = readings[index]!
      if (stamp === HEARTBEAT) {
        // One server reads keys in the order that they were asked for. Shards do not, behind a proxy either.
        const skewMs = this.client.isSharded ? this.client.clock.monotonic() - askedAt : 0
        const lastsMs = heartbeatLastsMs(text, now, skewMs)
        if (!(lastsMs > 0)) return -Infinity
        lastMs = Math.min(lastMs, lastsMs)
        continue
      }
      const inner = text === stamp || !text ? undefined : parseHead(text)
      const holdsStamp = inner ? inner.stamp === stamp && !hasEnded(inner, now ?? Infinity) : text === stamp
      if (!holdsStamp || !this.isOfThisEpoch(key, stamp)) return -Infinity
      if (until > 0 && now !== undefined) lastMs = Math.min(lastMs, until - now)
    }
    return lastMs
  }

  claimant(entryKey: string, id: string): Claimant {
    return { entryKey, stateKey: stateKeyOf(this.client.keys, entryKey), id }
  }

  /** `rejected` is the stamp of an entry that the caller cannot use. */
  claim(claimant: Claimant, rejected: string, overtake: Overtake): Promise<Claimed> {
    const { entryKey, id } = claimant
    const whom = typeof overtake === 'string' ? OVERTAKE[overtake] : overtake.holder
    const request = rejected || whom ? `${id} ${rejected} ${whom}` : id
    return this.add(this.claims, entryKey, { claimant, request })
  }

  private async sendClaims(claims: Claim[]): Promise<Claimed[]> {
    const { client } = this
    const renewal = new Renewal(client, client.clock.monotonic(), (lease) => this.renew(lease))
    const calls = claims.map(({ claimant, request }): Call => [claimant.entryKey, claimant.stateKey, request])
    let epochId!: string
    const replies = await this.run(CLAIM, calls, (epoch) => {
      epochId = epoch.id
      return [FILL_LEASE_MS, earliestCap(epoch)]
    })
    return replies.map((reply, index) => {
      if (reply[0] !== 'new' && reply[0] !== 'takeover') return reply
      const { claimant } = claims[index]!
      const stamp = reply[0] === 'new' ? `${claimant.id}@${epochId}` : reply[1]
      const lease = { claimant, stamp, renewal, place: undefined }
      renewal.add(lease)
      return ['lease', lease]
    })
  }

  /** The stamps to store with a load that is about to begin, or undefined if it must not be stored. */
  pin({ tags, policy }: Target): Promise<Dependency[] | undefined> {
    const ttlMs = Math.max(policy.ttlOf ? PROVISIONAL_TTL_MS : policy.ttlMs, policy.nullTtlMs)
    return this.pinFor(tags, ttlMs + policy.staleMs)
  }

  /** Pins the tags that only the value told, unless one was written since the load began, and prolongs the others. */
  async pinAfterLoad(
    { tags, policy }: Target,
    { stamp }: FillLease,
    { lateTags, ttlMs, beganAt }: { lateTags: readonly Tag[]; ttlMs: number; beganAt: number },
  ): Promise<Dependency[] | undefined> {
    const wasUnwritten = (key: string, since: number, now: number) => {
      // The lease shows that its own epoch is older than the load. Another may have lost a write.
      const epochBegan = this.isOfThisEpoch(key, stamp) ? 0 : (this.client.epochOf(key)?.beganAt ?? now)
      // Both of the server's times are rounded down, and its clock may run a little faster.
      return now - Math.max(since, epochBegan) - 1 >= (this.client.clock.monotonic() - beganAt) * 1.01
    }
    const unknown = lateTags.filter(([late]) => !tags.some(([key]) => key === late))
    const [prolonged, added] = await Promise.all([
      this.pinFor(policy.ttlOf ? tags : [], ttlMs + policy.staleMs),
      this.pinFor(unknown, ttlMs + policy.staleMs, wasUnwritten),
    ])
    return prolonged && added && [...prolonged, ...added]
  }

  private async pinFor(
    tags: readonly Tag[],
    entryLifeMs: number,
    wasUnwritten?: (key: string, since: number, now: number) => boolean,
  ): Promise<Dependency[] | undefined> {
    const lifeMs = toRedis(entryLifeMs + LOAD_ALLOWANCE_MS)
    const pinning = tags.map(async ([key, ...writtenAs]): Promise<Dependency | undefined> => {
      const heartbeat = asHeartbeat(this.client.keys, key)
      if (heartbeat) return (await this.check([heartbeat])) > 0 ? heartbeat : undefined
      const call: Call = [
        key,
        stateKeyOf(this.client.keys, writtenAs[0] ?? key),
        lifeMs,
        wasUnwritten ? 1 : 0,
      ]
      const reply = await this.add(this.pins, key, JSON.stringify(call), ...writtenAs)
      if (reply[0] === 'full') this.warnFull()
      if (reply[0] !== 'pinned' || wasUnwritten?.(key, reply[3], reply[4]) === false) return undefined
      return [key, reply[1], reply[2], ...writtenAs]
    })
    const pinned = await Promise.all(pinning)
    return pinned.every((each) => each !== undefined) ? pinned : undefined
  }

  fill(fill: Fill): Promise<Filled> {
    return this.add(this.fills, fill.lease.claimant.entryKey, fill)
  }

  private async sendFills(fills: Fill[]): Promise<Filled[]> {
    const { keys, inbox } = this.client
    const calls = fills.map(
      ({ lease: { claimant, stamp }, freshMs, staleMs, dependencies, payload }): Call => [
        claimant.entryKey,
        claimant.stateKey,
        [stamp, toRedis(freshMs), staleMs, formatBody(dependencies, payload)].join(' '),
      ],
    )
    const replies = await this.run(FILL, calls, () => [inbox.channelPrefix, changesChannel(keys)])
    return replies.map((reply, index) => {
      if (reply[0] === 'full') this.warnFull()
      if (reply[0] === 'full' || reply[0] === 'refused') return reply[0]
      const { lease, freshMs, staleMs, dependencies, payload } = fills[index]!
      const isCapped = reply[0] === 'capped'
      return {
        stamp: lease.stamp,
        storedAt: reply[1],
        freshMs: isCapped ? reply[2] : freshMs,
        staleMs: isCapped ? reply[3] : staleMs,
        isCapped,
        isLeased: false,
        dependencies,
        payload,
      }
    })
  }

  private renew(
    { claimant: { entryKey, stateKey, id }, stamp }: FillLease,
    leaseMs = FILL_LEASE_MS,
  ): Promise<boolean> {
    return this.renewals.add(entryKey, [entryKey, stateKey, stamp, id, leaseMs])
  }

  /** A lease that cannot be released runs out. */
  async release(lease: FillLease): Promise<void> {
    lease.renewal.delete(lease)
    await this.renew(lease, 0).catch(() => {})
  }

  private needsTime({ policy }: Target): boolean {
    if (this.timedUntil > 0 && this.timedUntil <= this.client.clock.monotonic()) this.timedUntil = 0
    return policy.staleMs > 0 || policy.refreshAhead > 0 || policy.localMs > 0 || this.timedUntil > 0
  }

  isOfThisEpoch(key: string, stamp: string): boolean {
    const epoch = this.client.epochOf(key)
    return epoch !== undefined && stamp.endsWith(epoch.id)
  }

  private warnFull(): void {
    const message =
      'Redis is at 90% of maxmemory and evicts nothing, so the cache stores no more and leaves the rest to locks and limiters. Raise maxmemory, shorten ttls, or set maxmemory-policy volatile-lru'
    this.client.events.warn('HOLDFAST_CACHE_FULL', message)
  }

  private add<Item, Result>(batcher: Batcher<Item, Result>, key: string, item: Item, writtenAs = key) {
    return this.writer.isPending(writtenAs) ? Promise.reject(notLanded()) : batcher.add(key, item)
  }

  private run<Reply>(
    script: Script<Reply>,
    calls: Call[],
    common: (epoch: Epoch) => Argument[],
  ): Promise<Reply> {
    const keys: string[] = []
    const args: Argument[] = []
    for (const call of calls) {
      keys.push(call[0], call[1])
      for (let index = 2; index < call.length; index++) args.push(call[index]!)
    }
    return this.client.query(script, keys, (epoch) => [epoch.id, ...common(epoch), ...args])
  }
}
