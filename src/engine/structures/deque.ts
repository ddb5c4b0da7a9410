import type { UndoLog } from './undo-log.js'

const BLOCK_BITS = 8
const BLOCK_SIZE = 1 << BLOCK_BITS
const BLOCK_MASK = BLOCK_SIZE - 1

/** What a deque costs beyond its items' slots: on average, a block's worth is spare. */
export const DEQUE_BYTES = 256 + 8 * BLOCK_SIZE

interface Recording {
  readonly undo: UndoLog
  /** The blocks that have been saved. */
  readonly kept: Set<unknown>
}

function keep(block: unknown[], { undo, kept }: Recording): void {
  if (kept.has(block)) return
  const items = block.slice()
  kept.add(block)
  undo.onRollBack(() => block.splice(0, BLOCK_SIZE, ...items))
}

/**
 * A sequence with constant-time ends and indexing, under the names that an array has for them.
 * It is kept in blocks, so that growing never copies the items and no one array meets V8's size limit.
 */
export class Deque<T> {
  length = 0
  private readonly blocks: (T | undefined)[][] = []
  /** Where the first item lies in the first block. */
  private offset = 0
  /** Present from a checkpoint until its recording ends. */
  private recording: Recording | undefined = undefined

  constructor(items: Iterable<T> = []) {
    for (const item of items) this.push(item)
  }

  /** `index` must be from 0 to `length - 1`, here and in `set`. */
  at(index: number): T | undefined {
    const position = this.offset + index
    return this.blocks[position >>> BLOCK_BITS]![position & BLOCK_MASK]
  }

  set(index: number, item: T | undefined): void {
    const position = this.offset + index
    const block = this.blocks[position >>> BLOCK_BITS]!
    if (this.recording) keep(block, this.recording)
    block[position & BLOCK_MASK] = item
  }

  push(item: T): void {
    if (this.offset + this.length === this.blocks.length * BLOCK_SIZE) this.addBlock(this.blocks.length)
    this.set(this.length++, item)
  }

  unshift(item: T): void {
    if (this.offset === 0) {
      this.addBlock(0)
      this.offset = BLOCK_SIZE
    }
    this.offset--
    this.length++
    this.set(0, item)
  }

  pop(): T | undefined {
    if (this.length === 0) return undefined
    const item = this.take(--this.length)
    // One empty block stays, here and in `shift`, so that a push and a pop at a boundary do not allocate.
    if (this.offset + this.length < (this.blocks.length - 1.5) * BLOCK_SIZE)
      this.dropBlock(this.blocks.length - 1)
    return item
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined
    const item = this.take(0)
    this.length--
    if (++this.offset > 1.5 * BLOCK_SIZE) {
      this.dropBlock(0)
      this.offset -= BLOCK_SIZE
    }
    return item
  }

  slice(start: number, end: number): T[] {
    const items = new Array<T>(end - start)
    for (let index = start; index < end; index++) items[index - start] = this.at(index)!
    return items
  }

  checkpoint(undo: UndoLog): void {
    const { length, offset } = this
    this.recording = { undo, kept: new Set() }
    undo.onEnd(() => (this.recording = undefined))
    undo.onRollBack(() => Object.assign(this, { length, offset }))
  }

  private addBlock(at: number): void {
    this.blocks.splice(at, 0, new Array<T>(BLOCK_SIZE))
    this.recording?.undo.onRollBack(() => this.blocks.splice(at, 1))
  }

  private dropBlock(at: number): void {
    const block = (at === 0 ? this.blocks.shift() : this.blocks.pop())!
    this.recording?.undo.onRollBack(() => this.blocks.splice(at, 0, block))
  }

  private take(index: number): T | undefined {
    const item = this.at(index)
    this.set(index, undefined)
    return item
  }
}
