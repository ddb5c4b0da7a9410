import { countLeading } from '../binary-search.js'
import { ARRAY_BYTES, indexOfKey, SLOT_BYTES, withInserted } from '../small-arrays.js'
import type { UndoLog } from '../undo-log.js'
import type { Leading, Ranking, Visit } from './ranking.js'
import { precedes } from './ranking.js'

const OBJECT_BYTES = 32
const BOXED_SCORE_BYTES = 16

/** The compact form: one array of members and scores in turn. */
export class PackedRanking implements Ranking {
  private pairs: (string | number)[] = []

  get size(): number {
    return this.pairs.length / 2
  }

  get bytes(): number {
    return OBJECT_BYTES + ARRAY_BYTES + this.size * (2 * SLOT_BYTES + BOXED_SCORE_BYTES)
  }

  scoreOf(member: string): number | undefined {
    const index = indexOfKey(this.pairs, member)
    return index < 0 ? undefined : this.scoreAt(index / 2)
  }

  insert(member: string, score: number): void {
    const rank = this.countLeading((other, otherScore) => precedes(other, otherScore, member, score))
    // A listpack keeps whole scores as integers, so Redis loses the sign of a zero here.
    this.pairs = withInserted<string | number>(this.pairs, 2 * rank, member, score === 0 ? 0 : score)
  }

  rescore(member: string, score: number): void {
    this.delete(member)
    this.insert(member, score)
  }

  delete(member: string): boolean {
    const index = indexOfKey(this.pairs, member)
    if (index >= 0) this.pairs.splice(index, 2)
    return index >= 0
  }

  countLeading(test: Leading): number {
    return countLeading(this.size, (rank) => test(this.memberAt(rank), this.scoreAt(rank)))
  }

  walk(rank: number, count: number, descending: boolean, visit: Visit): void {
    for (let step = 0; step < count; step++) this.sample(descending ? rank - step : rank + step, visit)
  }

  sample<Result>(index: number, visit: Visit<Result>): Result {
    return visit(this.memberAt(index), this.scoreAt(index))
  }

  scan(_cursor: number, _count: number, visit: Visit): number {
    this.walk(0, this.size, false, visit)
    return 0
  }

  checkpoint(undo: UndoLog): void {
    const pairs = this.pairs.slice()
    undo.onRollBack(() => (this.pairs = pairs))
  }

  private memberAt(rank: number): string {
    return this.pairs[2 * rank] as string
  }

  private scoreAt(rank: number): number {
    return this.pairs[2 * rank + 1] as number
  }
}
