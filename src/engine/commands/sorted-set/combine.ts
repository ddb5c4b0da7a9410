import { Dict } from '../../structures/dict.js'
import type { SetValue } from '../../structures/set.js'
import { SortedSetValue } from '../../structures/sorted-set.js'

export type Entry = [member: string, score: number]
export type Aggregate = (total: number, score: number) => number
export type Operation = (operands: Operand[], aggregate: Aggregate) => Iterable<Entry>

/** A key's value as an operand. A plain set's members all score 1. */
export class Operand {
  weight = 1

  constructor(private readonly value: SortedSetValue | SetValue) {}

  get size(): number {
    return this.value.size
  }

  scoreOf(member: string): number | undefined {
    if (this.value instanceof SortedSetValue) return this.value.scoreOf(member)
    return this.value.has(member) ? 1 : undefined
  }

  *entries(): Generator<Entry> {
    if (this.value instanceof SortedSetValue) yield* this.value.entries()
    else for (const member of this.value.members()) yield [member, 1]
  }
}

/** Infinity times zero, and the sum of both infinities, count as 0. */
const orZero = (score: number) => (Number.isNaN(score) ? 0 : score)

export const AGGREGATES = {
  SUM: (total, score) => orZero(total + score),
  MIN: (total, score) => (score < total ? score : total),
  MAX: (total, score) => (score > total ? score : total),
} satisfies Record<string, Aggregate>

// The order of a floating-point sum shows in its last digits, and Redis adds from the smallest operand up.
const smallestFirst = (operands: Operand[]) => operands.toSorted((a, b) => a.size - b.size)

/** How many entries an operation may hold at once. */
export function mostEntries(operation: Operation, operands: Operand[]): number {
  if (operation === union) return operands.reduce((sum, { size }) => sum + size, 0)
  return (operation === intersection ? smallestFirst(operands) : operands)[0]!.size
}

export function union(operands: Operand[], aggregate: Aggregate): Iterable<Entry> {
  const totals = new Dict<number>()
  for (const operand of smallestFirst(operands)) {
    for (const [member, score] of operand.entries()) {
      const weighted = orZero(score * operand.weight)
      const total = totals.get(member)
      totals.set(member, total === undefined ? weighted : aggregate(total, weighted))
    }
  }
  return totals.entries()
}

export function* intersection(operands: Operand[], aggregate: Aggregate): Iterable<Entry> {
  const [smallest, ...others] = smallestFirst(operands)
  for (const [member, score] of smallest!.entries()) {
    let total = orZero(score * smallest!.weight)
    const isInAll = others.every((operand) => {
      const other = operand.scoreOf(member)
      if (other !== undefined) total = aggregate(total, other * operand.weight)
      return other !== undefined
    })
    if (isInAll) yield [member, total]
  }
}

/** Looks the first operand's members up in the others, or strikes theirs out: whichever is less work. */
export function difference([first, ...others]: Operand[]): Iterable<Entry> {
  const entries = [...first!.entries()]
  if (entries.length * others.length <= others.reduce((sum, { size }) => sum + size, entries.length)) {
    return entries.filter(([member]) => others.every((operand) => operand.scoreOf(member) === undefined))
  }
  const left = new Dict<number>()
  for (const [member, score] of entries) left.append(member, score)
  for (const operand of others) for (const [member] of operand.entries()) left.delete(member)
  return left.entries()
}
