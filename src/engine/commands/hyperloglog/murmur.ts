// MurmurHash64A (Austin Appleby) with Redis's seed, in halves of 32 bits: a BigInt would allocate at every step.
const SEED = 0xadc83b19
const MULTIPLIER_HIGH = 0xc6a4a793
const MULTIPLIER_LOW = 0x5bd1e995

/** An unsigned 64-bit integer. Each half is held as a signed one. */
class Word {
  constructor(
    public high: number,
    public low: number,
  ) {}

  multiply(): this {
    const { high, low } = this
    const lower = (low & 0xffff) * MULTIPLIER_LOW
    const carry = Math.floor(((low >>> 16) * MULTIPLIER_LOW + Math.floor(lower / 0x10000)) / 0x10000)
    this.high = (carry + Math.imul(high, MULTIPLIER_LOW) + Math.imul(low, MULTIPLIER_HIGH)) | 0
    this.low = Math.imul(low, MULTIPLIER_LOW)
    return this
  }

  /** `word ^= word >>> 47`. */
  fold(): this {
    this.low ^= this.high >>> 15
    return this
  }

  xor({ high, low }: Word): this {
    this.high ^= high
    this.low ^= low
    return this
  }
}

/** Four bytes in little-endian order, with zeros past the end. */
function halfAt(text: string, start: number): number {
  let half = 0
  for (let at = Math.min(start + 4, text.length) - 1; at >= start; at--)
    half = (half << 8) | text.charCodeAt(at)
  return half
}

const wordAt = (text: string, at: number) => new Word(halfAt(text, at + 4), halfAt(text, at))

export function murmurHash(text: string): { readonly high: number; readonly low: number } {
  const hash = new Word(0, text.length).multiply()
  hash.low ^= SEED
  let at = 0
  for (; at + 8 <= text.length; at += 8) hash.xor(wordAt(text, at).multiply().fold().multiply()).multiply()
  if (at < text.length) hash.xor(wordAt(text, at)).multiply()
  return hash.fold().multiply().fold()
}
