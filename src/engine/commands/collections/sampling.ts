import type { Random } from '../../../base/random.js'
import { randomBelow } from '../../../base/random.js'
import type { Arguments } from '../../dispatch/arguments.js'
import { ReplyError } from '../../resp/reply.js'
import { INT64_MAX } from '../../numbers/integers.js'

/** A reply is built in memory, and no collection's size bounds a sample with repeats. */
const MOST_REPEATED_DRAWS = 2 ** 22

const outOfRange = () => new ReplyError('ERR value is out of range')

/** Reads `count [companion]`, as in `-5 WITHVALUES`, to the end of the arguments. */
export function readSampleSize(args: Arguments, companion?: string): { count: number; paired: boolean } {
  const text = args.peek()!
  const count = args.integerIn(-INT64_MAX, INT64_MAX)
  const paired = companion !== undefined && args.accept(companion)
  args.end()
  if (paired && BigInt(text.replace('-', '')) > INT64_MAX / 2n) throw outOfRange()
  return { count, paired }
}

/** Up to `count` different indexes below `size`; for a negative count, exactly that many, with repeats. */
export function sampleIndexes(random: Random, size: number, count: number): number[] {
  if (-count > MOST_REPEATED_DRAWS) throw outOfRange()
  if (count < 0) return Array.from({ length: -count }, () => randomBelow(random, size))
  if (count >= size) return Array.from({ length: size }, (_, index) => index)

  // The first steps of a Fisher-Yates shuffle. Only the moved places are kept, so it costs `count`, not `size`.
  const moved: number[] = []
  return Array.from({ length: count }, (_, step) => {
    const place = step + randomBelow(random, size - step)
    const drawn = moved[place] ?? place
    moved[place] = moved[step] ?? step
    return drawn
  })
}
