import { createHash, randomBytes } from 'node:crypto'

/** Where an instance or an engine gets its randomness. Tests supply a seeded one. */
export interface Random {
  /** A number in [0, 1). */
  fraction(): number
  /** `length` hexadecimal digits, fit for an id that must not collide across processes. */
  hex(length: number): string
}

export const systemRandom: Random = {
  fraction: () => Math.random(),
  hex: (length) => randomBytes(length).toString('hex').slice(0, length),
}

/** The same seed gives the same sequence. The generator is Chris Doty-Humphrey's sfc32. */
export function seededRandom(seed: number | string): Random {
  // Hashed, so that neighbouring seeds give unrelated sequences.
  const digest = createHash('sha256').update(String(seed)).digest()
  let a = digest.readInt32LE(0)
  let b = digest.readInt32LE(4)
  let c = digest.readInt32LE(8)
  let counter = 1

  function fraction(): number {
    const output = (a + b + counter) | 0
    counter = (counter + 1) | 0
    a = b ^ (b >>> 9)
    b = (c + (c << 3)) | 0
    c = (((c << 21) | (c >>> 11)) + output) | 0
    return (output >>> 0) / 2 ** 32
  }

  const hexDigit = () => Math.floor(fraction() * 16).toString(16)
  return { fraction, hex: (length) => Array.from({ length }, hexDigit).join('') }
}

/** A whole number in [0, bound). */
export function randomBelow(random: Random, bound: number): number {
  return Math.floor(random.fraction() * bound)
}
