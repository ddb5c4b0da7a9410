import { countLeading } from '../binary-search.js'
import type { StreamId } from './id.js'
import { MAX_ID } from './id.js'

const LONGEST_RUN = 256

/** How many of the items, which are in order, lie below `id`. */
export function countBelow(items: readonly { id: StreamId }[], id: StreamId): number {
  return countLeading(items.length, (index) => items[index]!.id < id)
}

/** Items in the order of their ids: a B-tree of two levels, whose leaves are short sorted runs. */
export class IdMap<T extends { readonly id: StreamId }> {
  size = 0
  /** None is empty. */
  private readonly runs: T[][] = []

  get first(): T | undefined {
    return this.runs[0]?.[0]
  }

  get last(): T | undefined {
    return this.runs.at(-1)?.at(-1)
  }

  get(id: StreamId): T | undefined {
    const item = this.atOrBefore(id)
    return item?.id === id ? item : undefined
  }

  atOrBefore(id: StreamId): T | undefined {
    const run = this.runs[this.runIndexOf(id)]
    return run?.[countLeading(run.length, (index) => run[index]!.id <= id) - 1]
  }

  /** The id must be absent. */
  add(item: T): void {
    this.size++
    const runIndex = this.runIndexOf(item.id)
    const run = this.runs[runIndex]
    if (run === undefined) {
      this.runs.push([item])
      return
    }
    run.splice(countBelow(run, item.id), 0, item)
    if (run.length > LONGEST_RUN) this.runs.splice(runIndex + 1, 0, run.splice(LONGEST_RUN / 2))
  }

  /** The id must be present. */
  delete(id: StreamId): void {
    this.size--
    const runIndex = this.runIndexOf(id)
    const run = this.runs[runIndex]!
    if (run.length === 1) this.runs.splice(runIndex, 1)
    else run.splice(countBelow(run, id), 1)
  }

  /** The map must not change meanwhile, here and in `descending`. */
  *ascending(from: StreamId = 0n): Generator<T> {
    for (let runIndex = this.runIndexOf(from); runIndex < this.runs.length; runIndex++) {
      const run = this.runs[runIndex]!
      for (let index = countBelow(run, from); index < run.length; index++) yield run[index]!
    }
  }

  *descending(from: StreamId = MAX_ID): Generator<T> {
    for (let runIndex = this.runIndexOf(from); runIndex >= 0; runIndex--) {
      const run = this.runs[runIndex] ?? []
      for (let index = countBelow(run, from + 1n) - 1; index >= 0; index--) yield run[index]!
    }
  }

  /** The last run that starts at or before `id`, or else the first. */
  private runIndexOf(id: StreamId): number {
    return Math.max(0, countLeading(this.runs.length, (index) => this.runs[index]![0]!.id <= id) - 1)
  }
}
