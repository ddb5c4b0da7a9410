import type { Random } from '../../../base/random.js'
import { randomBelow } from '../../../base/random.js'
import type { Arguments } from '../../dispatch/arguments.js'
import type { Context } from '../../dispatch/context.js'
import { ReplyError } from '../../resp/reply.js'
import { INT64_MAX } from '../../numbers/integers.js'

/** A reply is built in memory, and no collection's size bounds a sample with repeats. */
const MOST_REPEATED_DRAWS = 2 ** 22

/** An index, its place in the reply, and the text of a member that is stored as a number. */
const BYTES_PER_PLAIN_DRAW = 40

interface SampleSize {
  count: number
  paired: boolean
}

const outOfRange = () => new ReplyError('ERR value is out of range')

/** Reads `count [companion]`, as in `-5 WITHVALUES`, to the end of the arguments. */
export function readSampleSize(args: Arguments, companion?: string): SampleSize {
  const text = args.peek()!
  const count = args.integerIn(-INT64_MAX, INT64_MAX)
  const paired = companion !== undefined && args.accept(companion)
  args.end()
  if (paired && BigInt(text.replace('-', '')) > INT64_MAX / 2n) throw outOfRange()
  return { count, paired }
}

/** The indexes for a reply, which is refused if it would not fit. `lengthAt` gives the bytes that one adds to it. */
export function drawSample(
  { memory, random }: Context,
  size: number,
  { count, paired }: SampleSize,
  lengthAt: (index: number) => number,
): number[] {
  if (-count > MOST_REPEATED_DRAWS) throw outOfRange()
  const draws = count < 0 ? -count : Math.min(count, size)
  const isShuffled = count > 0 && count < size
  if (paired || isShuffled) memory.requireRoomForItems(draws)
  else memory.requireRoom(draws * BYTES_PER_PLAIN_DRAW)
  const indexes = sampleIndexes(random, size, count)
  // With repeats, one long member can make a reply far larger than all the data.
  if (count < 0) memory.requireRoom(indexes.reduce((bytes, index) => bytes + lengthAt(index), 0))
  return indexes
}

/** Up to `count` different indexes below `size`; for a negative count, exactly that many, with repeats. */
export function sampleIndexes(random: Random, size: number, count: number): number[] {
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
