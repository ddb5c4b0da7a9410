// Four children lie in one cache line, and halve the depth.
const CHILDREN = 4
const LEAST_CAPACITY = 8

/**
 * The rows that expire, soonest first. Redis samples for expired keys; knowing them exactly means that none lingers,
 * and that an engine with nothing due needs no timer. Its positions have no gaps, so they can be sampled too.
 */
export class DeadlineHeap {
  size = 0
  /** For the mean TTL in INFO. */
  sum = 0
  private deadlines = new Float64Array(LEAST_CAPACITY)
  private rows = new Int32Array(LEAST_CAPACITY)

  /** `owner` is told each new position of a row. */
  constructor(private readonly owner: { placed(row: number, position: number): void }) {}

  deadlineAt(position: number): number {
    return this.deadlines[position]!
  }

  rowAt(position: number): number {
    return this.rows[position]!
  }

  /** Takes time in proportion to the count. */
  countBefore(time: number, position = 0): number {
    if (position >= this.size || this.deadlineAt(position) >= time) return 0
    let count = 1
    for (let child = 1; child <= CHILDREN; child++)
      count += this.countBefore(time, position * CHILDREN + child)
    return count
  }

  renumber(position: number, row: number): void {
    this.rows[position] = row
  }

  add(row: number, deadline: number): void {
    if (this.size === this.rows.length) this.resize(2 * this.size)
    this.sum += deadline
    this.settle(this.size++, row, deadline)
  }

  change(position: number, deadline: number): void {
    this.sum += deadline - this.deadlineAt(position)
    this.settle(position, this.rowAt(position), deadline)
  }

  remove(position: number): void {
    const last = --this.size
    this.sum = last === 0 ? 0 : this.sum - this.deadlineAt(position)
    if (position < last) this.settle(position, this.rowAt(last), this.deadlineAt(last))
    if (last >= LEAST_CAPACITY && last <= this.rows.length / 4) this.resize(2 * last)
  }

  /** Fills the hole at `position`, moving it up or down until the order holds. */
  private settle(position: number, row: number, deadline: number): void {
    const { deadlines, rows, size } = this
    while (position > 0) {
      const parent = ((position - 1) / CHILDREN) | 0
      if (deadlines[parent]! <= deadline) break
      this.place(position, rows[parent]!, deadlines[parent]!)
      position = parent
    }
    for (let first = position * CHILDREN + 1; first < size; first = position * CHILDREN + 1) {
      let soonest = first
      for (let child = first + 1; child < Math.min(first + CHILDREN, size); child++) {
        if (deadlines[child]! < deadlines[soonest]!) soonest = child
      }
      if (deadlines[soonest]! >= deadline) break
      this.place(position, rows[soonest]!, deadlines[soonest]!)
      position = soonest
    }
    this.place(position, row, deadline)
  }

  private place(position: number, row: number, deadline: number): void {
    this.deadlines[position] = deadline
    this.rows[position] = row
    this.owner.placed(row, position)
  }

  private resize(capacity: number): void {
    const { deadlines, rows } = this
    this.deadlines = new Float64Array(capacity)
    this.rows = new Int32Array(capacity)
    this.deadlines.set(deadlines.subarray(0, this.size))
    this.rows.set(rows.subarray(0, this.size))
  }
}
