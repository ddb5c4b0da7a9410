import type { ReplyHold } from '../../engine/session/scheduler.js'
import type { LogFile } from './log-file.js'

const STAR = 0x2a
const DOLLAR = 0x24
const ZERO = 0x30
const LONGEST_HEADER = 13
// Small enough to come from Node's pool: most batches are a few commands.
const FIRST_CHUNK_SIZE = 4000
const CHUNK_SIZE = 256 * 1024
// Up to here a loop is quicker than a call into Node.
const LONGEST_COPIED_BY_LOOP = 48

/** The commands that go to the disk together, and those who wait for them. */
export class LogBatch {
  hold: ReplyHold | undefined
  isSealed = false
  /** Where the log stands once this batch is in it. */
  mark = 0
  private readonly full: Buffer[] = []
  private fullSize = 0
  private buffer = Buffer.allocUnsafe(FIRST_CHUNK_SIZE)
  private position = 0
  private readonly waiters: { resolve(): void; reject(error: Error): void }[] = []

  constructor(readonly file: LogFile) {}

  get size(): number {
    return this.fullSize + this.position
  }

  get isAwaited(): boolean {
    return this.waiters.length > 0
  }

  add(argv: readonly string[]): void {
    let room = LONGEST_HEADER
    for (const argument of argv) room += LONGEST_HEADER + argument.length + 2
    if (this.position + room > this.buffer.length) this.startChunk(room)
    const { buffer } = this
    let at = putHeader(buffer, this.position, STAR, argv.length)
    for (const argument of argv) {
      const { length } = argument
      at = putHeader(buffer, at, DOLLAR, length)
      if (length > LONGEST_COPIED_BY_LOOP) buffer.write(argument, at, 'latin1')
      else for (let index = 0; index < length; index++) buffer[at + index] = argument.charCodeAt(index)
      at = putLineBreak(buffer, at + length)
    }
    this.position = at
  }

  whenSynced(): Promise<void> {
    return new Promise((resolve, reject) => this.waiters.push({ resolve, reject }))
  }

  /** Hands the bytes to the file, once. */
  seal(): void {
    this.isSealed = true
    this.endChunk()
    for (const chunk of this.full.splice(0)) this.file.add(chunk)
  }

  succeed(): void {
    for (const waiter of this.waiters) waiter.resolve()
    this.hold?.release()
  }

  /** The writes have run but are not safe, so neither "OK" nor an error would be true: their clients are cut off. */
  fail(error: Error): void {
    for (const waiter of this.waiters.splice(0)) waiter.reject(error)
    const { hold } = this
    this.hold = undefined
    hold?.abort()
  }

  private startChunk(room: number): void {
    this.endChunk()
    this.buffer = Buffer.allocUnsafe(Math.max(room, Math.min(2 * this.fullSize, CHUNK_SIZE)))
  }

  private endChunk(): void {
    if (this.position > 0) this.full.push(this.buffer.subarray(0, this.position))
    this.fullSize += this.position
    this.position = 0
  }
}

function putHeader(buffer: Buffer, at: number, marker: number, count: number): number {
  buffer[at] = marker
  let end = at + 2
  for (let rest = count; rest >= 10; rest = (rest / 10) | 0) end++
  for (let digit = end - 1, rest = count; digit > at; digit--, rest = (rest / 10) | 0)
    buffer[digit] = ZERO + (rest % 10)
  return putLineBreak(buffer, end)
}

function putLineBreak(buffer: Buffer, at: number): number {
  buffer[at] = 0x0d
  buffer[at + 1] = 0x0a
  return at + 2
}
