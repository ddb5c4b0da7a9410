// The estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017), in its names.
import { INT64_MIN } from '../../numbers/integers.js'
import { REGISTER_MASK } from './dense.js'
import { HIGHEST_RANK, REGISTERS } from './layout.js'

const ALPHA = 0.5 / Math.LN2

/** Corrects for the registers that are still 0. */
function sigma(x: number): number {
  if (x === 1) return Infinity
  let sum = x
  for (let weight = 1, before = NaN; sum !== before; weight *= 2) {
    before = sum
    x *= x
    sum += x * weight
  }
  return sum
}

/** Corrects for the registers that can rise no further. */
function tau(x: number): number {
  if (x === 0 || x === 1) return 0
  let sum = 1 - x
  for (let weight = 0.5, before = NaN; sum !== before; weight /= 2) {
    before = sum
    x = Math.sqrt(x)
    sum -= (1 - x) * (1 - x) * weight
  }
  return sum / 3
}

/** How many distinct elements gave these ranks, one for each register. */
export function estimate(ranks: Uint8Array): bigint {
  const histogram = new Uint16Array(REGISTER_MASK + 1)
  for (let index = 0; index < REGISTERS; index++) histogram[ranks[index]!]!++
  let sum = REGISTERS * tau(1 - histogram[HIGHEST_RANK]! / REGISTERS)
  for (let rank = HIGHEST_RANK - 1; rank > 0; rank--) sum = (sum + histogram[rank]!) / 2
  sum += REGISTERS * sigma(histogram[0]! / REGISTERS)
  const count = Math.round((ALPHA * REGISTERS * REGISTERS) / sum)
  // Only a forged value overflows, and this is what Redis makes of it.
  return count < 2 ** 63 ? BigInt(count) : INT64_MIN
}
