import type { Structure } from '../keyspace/value.js'
import { stringBytes } from '../keyspace/value.js'
import { zsetMaxListpackEntries, zsetMaxListpackValue } from '../settings/encodings.js'
import type { Settings } from '../settings/settings.js'
import { IndexedRanking } from './sorted-set/indexed-ranking.js'
import { PackedRanking } from './sorted-set/packed-ranking.js'
import type { Leading, Ranking, Visit } from './sorted-set/ranking.js'
import { precedes } from './sorted-set/ranking.js'
import type { UndoLog } from './undo-log.js'

const OBJECT_BYTES = 40
const ENTRIES_PER_WALK = 256

function outgrowsPacking(size: number, newMember: string, settings: Settings): boolean {
  return size >= settings.get(zsetMaxListpackEntries) || newMember.length > settings.get(zsetMaxListpackValue)
}

/** Every range, by score or by text, comes down to ranks through `countLeading`. See `Ranking` for the terms. */
export class SortedSetValue implements Structure {
  private ranking: Ranking = new PackedRanking()
  private textBytes = 0

  /** The members must differ. The encoding is chosen first, so that no entry passes through the other. */
  static of(entries: readonly [member: string, score: number][], settings: Settings): SortedSetValue {
    const zset = new SortedSetValue()
    if (entries.some(([member], index) => outgrowsPacking(index, member, settings))) zset.expand()
    for (const [member, score] of entries) zset.insert(member, score, settings)
    return zset
  }

  get type(): 'zset' {
    return 'zset'
  }

  get encoding(): string {
    return this.ranking instanceof PackedRanking ? 'listpack' : 'skiplist'
  }

  get size(): number {
    return this.ranking.size
  }

  get isEmpty(): boolean {
    return this.size === 0
  }

  get bytes(): number {
    return OBJECT_BYTES + this.ranking.bytes + this.textBytes
  }

  scoreOf(member: string): number | undefined {
    return this.ranking.scoreOf(member)
  }

  rankOf(member: string): number | undefined {
    const score = this.scoreOf(member)
    if (score === undefined) return undefined
    return this.countLeading((other, otherScore) => precedes(other, otherScore, member, score))
  }

  /** Whether the member is new. */
  set(member: string, score: number, settings: Settings): boolean {
    const isNew = this.scoreOf(member) === undefined
    if (isNew) this.insert(member, score, settings)
    else this.rescore(member, score)
    return isNew
  }

  /** The member must be absent. */
  insert(member: string, score: number, settings: Settings): void {
    if (this.ranking instanceof PackedRanking && outgrowsPacking(this.size, member, settings)) this.expand()
    this.ranking.insert(member, score)
    this.textBytes += stringBytes(member)
  }

  /** The member must be present. */
  rescore(member: string, score: number): void {
    this.ranking.rescore(member, score)
  }

  delete(member: string): boolean {
    const deleted = this.ranking.delete(member)
    if (deleted) this.textBytes -= stringBytes(member)
    return deleted
  }

  /** As `walk`, but removes what it visits. */
  take(rank: number, count: number, descending: boolean, visit?: Visit): void {
    const members: string[] = []
    this.walk(rank, count, descending, (member, score) => {
      members.push(member)
      visit?.(member, score)
    })
    for (const member of members) this.delete(member)
  }

  countLeading(test: Leading): number {
    return this.ranking.countLeading(test)
  }

  walk(rank: number, count: number, descending: boolean, visit: Visit): void {
    this.ranking.walk(rank, count, descending, visit)
  }

  forEach(visit: Visit): void {
    this.walk(0, this.size, false, visit)
  }

  sample<Result>(index: number, visit: Visit<Result>): Result {
    return this.ranking.sample(index, visit)
  }

  scan(cursor: number, count: number, visit: Visit): number {
    return this.ranking.scan(cursor, count, visit)
  }

  /** In rising order. */
  *entries(): Generator<[member: string, score: number]> {
    for (let rank = 0; rank < this.size; rank += ENTRIES_PER_WALK) {
      const batch: [string, number][] = []
      const count = Math.min(ENTRIES_PER_WALK, this.size - rank)
      this.walk(rank, count, false, (member, score) => batch.push([member, score]))
      yield* batch
    }
  }

  checkpoint(undo: UndoLog): void {
    const { ranking, textBytes } = this
    ranking.checkpoint(undo)
    undo.onRollBack(() => Object.assign(this, { ranking, textBytes }))
  }

  clone(): SortedSetValue {
    const copy = new SortedSetValue()
    copy.ranking = this.copyInto(this.ranking instanceof PackedRanking ? copy.ranking : new IndexedRanking())
    copy.textBytes = this.textBytes
    return copy
  }

  private expand(): void {
    this.ranking = this.copyInto(new IndexedRanking())
  }

  private copyInto(ranking: Ranking): Ranking {
    this.forEach((member, score) => ranking.insert(member, score))
    return ranking
  }
}
