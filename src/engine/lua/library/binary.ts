// Numbers as bytes, for cmsgpack and struct.

const scratch = Buffer.alloc(8)

export type ByteOrder = 'big' | 'little'

const fromBigEndian = (bytes: string, order: ByteOrder) =>
  order === 'big' ? bytes : [...bytes].reverse().join('')

/** The low `size` bytes of a 64-bit integer, with zeros above the eighth. */
export function packInteger(value: bigint, size: number, order: ByteOrder = 'big'): string {
  scratch.writeBigUInt64BE(BigInt.asUintN(64, value))
  return fromBigEndian(scratch.toString('latin1', Math.max(0, 8 - size)).padStart(size, '\0'), order)
}

/** Bytes above the eighth are lost. */
export function unpackInteger(bytes: string, isSigned: boolean, order: ByteOrder = 'big'): number {
  const low = fromBigEndian(bytes, order).slice(-8)
  scratch.write(low.padStart(8, '\0'), 'latin1')
  const value = scratch.readBigUInt64BE()
  return Number(isSigned ? BigInt.asIntN(8 * low.length, value) : value)
}

/** `size` is 4 or 8. */
export function packFloat(value: number, size: number, order: ByteOrder = 'big'): string {
  if (size === 4) scratch.writeFloatBE(value)
  else scratch.writeDoubleBE(value)
  return fromBigEndian(scratch.toString('latin1', 0, size), order)
}

export function unpackFloat(bytes: string, order: ByteOrder = 'big'): number {
  scratch.write(fromBigEndian(bytes, order), 'latin1')
  return bytes.length === 4 ? scratch.readFloatBE() : scratch.readDoubleBE()
}
