import type { Value } from '../../keyspace/value.js'
import { ReplyError } from '../../resp/reply.js'
import { contentOf, type MutableString } from '../../structures/mutable-string.js'
import { DENSE_SIZE, denseRank, setDenseRank } from './dense.js'
import {
  COUNT_AT,
  Encoding,
  ENCODING_AT,
  HEADER_SIZE,
  HIGHEST_RANK,
  INDEX_BITS,
  MAGIC,
  REGISTERS,
} from './layout.js'
import { murmurHash } from './murmur.js'
import { encodeRun, forEachRun, withRaised } from './sparse.js'

/** The top bit of the cached count. */
const STALE = 0x80

const trailingZeros = (half: number) => 31 - Math.clz32(half & -half)

/**
 * A HyperLogLog in Redis's bytes. Dense ones change in place, which cannot fail. Sparse ones may turn out to be
 * corrupt halfway through a command, so their registers change in a copy, until `storeIn`.
 */
export class Sketch {
  private constructor(public bytes: Buffer) {}

  static empty(): Sketch {
    const header = Buffer.alloc(HEADER_SIZE)
    header.write(MAGIC)
    header[ENCODING_AT] = Encoding.sparse
    return new Sketch(Buffer.from([...header, ...encodeRun(0, REGISTERS)]))
  }

  /** Throws WRONGTYPE unless the value has the header of one. */
  static of(value: Value): Sketch {
    const content = contentOf(value)
    const bytes = typeof content === 'string' ? Buffer.from(content, 'latin1') : content
    const hasItsSize =
      bytes[ENCODING_AT] === Encoding.dense
        ? bytes.length === DENSE_SIZE
        : bytes[ENCODING_AT] === Encoding.sparse && bytes.length >= HEADER_SIZE
    if (hasItsSize && bytes.toString('latin1', 0, MAGIC.length) === MAGIC) return new Sketch(bytes)
    throw new ReplyError('WRONGTYPE Key is not a valid HyperLogLog string value.')
  }

  get isDense(): boolean {
    return this.bytes[ENCODING_AT] === Encoding.dense
  }

  get cachedCount(): bigint | undefined {
    return this.bytes[HEADER_SIZE - 1]! & STALE ? undefined : this.bytes.readBigInt64LE(COUNT_AT)
  }

  set cachedCount(count: bigint | undefined) {
    if (count === undefined) this.bytes[HEADER_SIZE - 1]! |= STALE
    else this.bytes.writeBigInt64LE(count, COUNT_AT)
  }

  /** Gives whether a register rose. */
  add(element: string, maxSparseSize: number): boolean {
    const { high, low } = murmurHash(element)
    let rank = HIGHEST_RANK
    if (low >>> INDEX_BITS !== 0) rank = trailingZeros(low >>> INDEX_BITS) + 1
    else if (high !== 0) rank = 32 - INDEX_BITS + trailingZeros(high) + 1
    return this.raise(low & (REGISTERS - 1), rank, maxSparseSize)
  }

  /** Gives whether the register was lower. */
  raise(index: number, rank: number, maxSparseSize: number): boolean {
    if (!this.isDense) {
      const raised = withRaised(this.bytes, index, rank, maxSparseSize)
      if (raised === this.bytes) return false
      if (raised !== undefined) {
        this.bytes = raised
        return true
      }
      this.makeDense()
    }
    if (denseRank(this.bytes, index) >= rank) return false
    setDenseRank(this.bytes, index, rank)
    return true
  }

  /** The rank of each register, or the one in `ranks` where that is higher: the union of both. */
  ranks(ranks = new Uint8Array(REGISTERS)): Uint8Array {
    if (this.isDense) {
      for (let index = 0; index < REGISTERS; index++)
        ranks[index] = Math.max(ranks[index]!, denseRank(this.bytes, index))
    } else {
      forEachRun(this.bytes, ({ firstIndex, length, rank }) => {
        for (let index = firstIndex; rank > 0 && index < firstIndex + length; index++)
          ranks[index] = Math.max(ranks[index]!, rank)
      })
    }
    return ranks
  }

  /** Gives whether it was sparse. */
  makeDense(): boolean {
    if (this.isDense) return false
    const dense = Buffer.alloc(DENSE_SIZE)
    this.bytes.copy(dense, 0, 0, HEADER_SIZE)
    dense[ENCODING_AT] = Encoding.dense
    this.ranks().forEach((rank, index) => setDenseRank(dense, index, rank))
    this.bytes = dense
    return true
  }

  storeIn(value: MutableString): void {
    // Bytes that changed in place are stored already.
    if (this.bytes.buffer === value.buffer.buffer) return
    value.buffer = Buffer.alloc(this.bytes.length, this.bytes)
    value.length = this.bytes.length
  }
}
