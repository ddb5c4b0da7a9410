import { systemRandom } from '../../base/random.js'

// Secret, so that nobody can choose keys that collide. No order or reply depends on it, so seeded runs still repeat.
const KEY_0 = parseInt(systemRandom.hex(8), 16) | 0
const KEY_1 = parseInt(systemRandom.hex(8), 16) | 0

const FINAL_ROUNDS = 3

/** Aumasson and Bernstein's HalfSipHash-1-3 of a latin1 string. */
export function hashOf(bytes: string): number {
  const { length } = bytes
  const wholeWords = length >>> 2
  let v0 = KEY_0
  let v1 = KEY_1
  let v2 = KEY_0 ^ 0x6c796765
  let v3 = KEY_1 ^ 0x74656462

  for (let round = 0; round <= wholeWords + FINAL_ROUNDS; round++) {
    const at = round << 2
    let word = 0
    if (round < wholeWords) {
      word =
        bytes.charCodeAt(at) |
        (bytes.charCodeAt(at + 1) << 8) |
        (bytes.charCodeAt(at + 2) << 16) |
        (bytes.charCodeAt(at + 3) << 24)
    } else if (round === wholeWords) {
      word = length << 24
      for (let index = at; index < length; index++) word |= bytes.charCodeAt(index) << ((index - at) << 3)
    } else if (round === wholeWords + 1) {
      v2 ^= 0xff
    }
    v3 ^= word
    v0 = (v0 + v1) | 0
    v1 = ((v1 << 5) | (v1 >>> 27)) ^ v0
    v0 = (v0 << 16) | (v0 >>> 16)
    v2 = (v2 + v3) | 0
    v3 = ((v3 << 8) | (v3 >>> 24)) ^ v2
    v0 = (v0 + v3) | 0
    v3 = ((v3 << 7) | (v3 >>> 25)) ^ v0
    v2 = (v2 + v1) | 0
    v1 = ((v1 << 13) | (v1 >>> 19)) ^ v2
    v2 = (v2 << 16) | (v2 >>> 16)
    v0 ^= word
  }
  return v1 ^ v3
}
