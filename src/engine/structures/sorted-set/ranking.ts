import type { Undoable } from '../undo-log.js'

export type Visit<Result = void> = (member: string, score: number) => Result

/** Holds for the entries at the start of the order, and for none after the first that fails. */
export type Leading = (member: string, score: number) => boolean

/** Members with scores, ordered by score and then by their bytes. Ranks start at 0. */
export interface Ranking extends Undoable {
  readonly size: number
  /** The memory of the container, without the members' text. */
  readonly bytes: number
  scoreOf(member: string): number | undefined
  /** The member must be absent. */
  insert(member: string, score: number): void
  /** The member must be present. */
  rescore(member: string, score: number): void
  delete(member: string): boolean
  countLeading(test: Leading): number
  /** Visits `count` entries from `rank` on, which must all exist. */
  walk(rank: number, count: number, descending: boolean, visit: Visit): void
  /** Visits one entry in constant time. Each index from 0 to `size - 1` stands for another entry. */
  sample<Result>(index: number, visit: Visit<Result>): Result
  /** Gives the next cursor. */
  scan(cursor: number, count: number, visit: Visit): number
}

export function precedes(member: string, score: number, otherMember: string, otherScore: number): boolean {
  return score < otherScore || (score === otherScore && member < otherMember)
}
