/** Each doubling is cut into 16 buckets, so a bucket's end is within about 6% of all that it counts. */
const STEP_BITS = 4
const STEPS = 1 << STEP_BITS
/** About a second. Longer times count as this, as in Redis. */
const LONGEST_NANOS = 2 ** 30 - 1

function bucketOf(nanos: number): number {
  const shift = Math.max(0, 31 - Math.clz32(nanos) - STEP_BITS)
  return shift * STEPS + (nanos >>> shift)
}

function endOf(bucket: number): number {
  const shift = Math.max(0, Math.floor(bucket / STEPS) - 1)
  return (bucket - shift * STEPS + 1) * 2 ** shift
}

/** Counts durations in constant time and space. */
export class Histogram {
  private readonly counts = new Float64Array(bucketOf(LONGEST_NANOS) + 1)

  get total(): number {
    return this.counts.reduce((sum, count) => sum + count)
  }

  add(milliseconds: number): void {
    this.counts[bucketOf(Math.min(milliseconds * 1e6, LONGEST_NANOS) | 0)]!++
  }

  /** The microseconds within which `percent` of the durations lie. */
  percentile(percent: number): number {
    let missing = Math.max(1, Math.round((this.total * percent) / 100))
    return endOf(this.counts.findIndex((count) => (missing -= count) <= 0)) / 1000
  }

  /** By turns a bound in microseconds and how many durations lie within it. Bounds double; those that add none are left out. */
  cumulative(): number[] {
    const byBound = new Map<number, number>()
    let total = 0
    this.counts.forEach((count, bucket) => {
      const bound = 2 ** Math.max(10, Math.ceil(Math.log2(endOf(bucket))))
      if (count > 0) byBound.set(Math.floor(bound / 1000), (total += count))
    })
    return [...byBound].flat()
  }
}
