// CRC-64/Jones, reflected, as Redis uses it. JavaScript has no fast 64-bit integer, so each value is kept as two
// halves. Table k holds the effect of a byte followed by k zero bytes, which lets the loop take eight bytes a step.
const POLYNOMIAL_HIGH = 0x95ac9329
const POLYNOMIAL_LOW = 0xac4bc9b5
const HIGH = new Int32Array(8 * 256)
const LOW = new Int32Array(8 * 256)

for (let index = 0; index < HIGH.length; index++) {
  let high = index < 256 ? 0 : HIGH[index - 256]!
  let low = index < 256 ? index : LOW[index - 256]!
  for (let bit = 0; bit < 8; bit++) {
    const carry = -(low & 1)
    low = ((low >>> 1) | (high << 31)) ^ (carry & POLYNOMIAL_LOW)
    high = (high >>> 1) ^ (carry & POLYNOMIAL_HIGH)
  }
  HIGH[index] = high
  LOW[index] = low
}

export const CHECKSUM_SIZE = 8

export class Crc64 {
  private high = 0
  private low = 0

  update(bytes: Uint8Array): this {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    let { high, low } = this
    let at = 0
    for (const last = bytes.length - 8; at <= last; at += 8) {
      low ^= view.getInt32(at, true)
      high ^= view.getInt32(at + 4, true)
      const a = 0x700 | (low & 255)
      const b = 0x600 | ((low >>> 8) & 255)
      const c = 0x500 | ((low >>> 16) & 255)
      const d = 0x400 | (low >>> 24)
      const e = 0x300 | (high & 255)
      const f = 0x200 | ((high >>> 8) & 255)
      const g = 0x100 | ((high >>> 16) & 255)
      const h = high >>> 24
      low = LOW[a]! ^ LOW[b]! ^ LOW[c]! ^ LOW[d]! ^ LOW[e]! ^ LOW[f]! ^ LOW[g]! ^ LOW[h]!
      high = HIGH[a]! ^ HIGH[b]! ^ HIGH[c]! ^ HIGH[d]! ^ HIGH[e]! ^ HIGH[f]! ^ HIGH[g]! ^ HIGH[h]!
    }
    for (; at < bytes.length; at++) {
      const index = (low ^ bytes[at]!) & 255
      low = ((low >>> 8) | (high << 24)) ^ LOW[index]!
      high = (high >>> 8) ^ HIGH[index]!
    }
    this.high = high
    this.low = low
    return this
  }

  /** The checksum as it is stored: least significant byte first. */
  digest(): Buffer {
    const bytes = Buffer.alloc(CHECKSUM_SIZE)
    bytes.writeInt32LE(this.low, 0)
    bytes.writeInt32LE(this.high, 4)
    return bytes
  }
}
