// The dense encoding: six bits for each register, from the lowest bit of the first byte on.
import { HEADER_SIZE, REGISTERS } from './layout.js'

const BITS = 6
export const REGISTER_MASK = (1 << BITS) - 1
export const DENSE_SIZE = HEADER_SIZE + (REGISTERS * BITS) / 8

/** The last register lies within one byte, so it is reached through the byte before. */
const pairOf = (index: number) => Math.min((index * BITS) >>> 3, DENSE_SIZE - HEADER_SIZE - 2)

export function denseRank(bytes: Buffer, index: number): number {
  const pair = pairOf(index)
  return (bytes.readUInt16LE(HEADER_SIZE + pair) >>> (index * BITS - pair * 8)) & REGISTER_MASK
}

export function setDenseRank(bytes: Buffer, index: number, rank: number): void {
  const pair = pairOf(index)
  const shift = index * BITS - pair * 8
  const others = bytes.readUInt16LE(HEADER_SIZE + pair) & ~(REGISTER_MASK << shift)
  bytes.writeUInt16LE(others | (rank << shift), HEADER_SIZE + pair)
}
