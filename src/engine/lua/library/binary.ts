import { toUint64 } from '../runtime/numbers.js'

// Numbers as bytes, for cmsgpack and struct.

export type ByteOrder = 'big' | 'little'

const WORD = 8
/** Always little-endian, so that a short number is at its start. */
const scratch = new Uint8Array(WORD)
const view = new DataView(scratch.buffer)

function readScratch(size: number, order: ByteOrder): string {
  const bytes = new Array<number>(size)
  for (let at = 0; at < size; at++)
    bytes[order === 'little' ? at : size - 1 - at] = at < WORD ? scratch[at]! : 0
  return String.fromCharCode(...bytes)
}

function fillScratch(bytes: string, order: ByteOrder, filler = 0): void {
  for (let at = 0; at < WORD; at++) {
    scratch[at] =
      at < bytes.length ? bytes.charCodeAt(order === 'little' ? at : bytes.length - 1 - at) : filler
  }
}

/** The low `size` bytes of a 64-bit integer, with zeros above the eighth. */
export function packInteger(value: number, size: number, order: ByteOrder = 'big'): string {
  if (size <= 4 && Math.abs(value) < 2 ** 63) view.setInt32(0, value, true)
  else view.setBigUint64(0, toUint64(value), true)
  return readScratch(size, order)
}

/** Bytes above the eighth are lost. */
export function unpackInteger(bytes: string, isSigned: boolean, order: ByteOrder = 'big'): number {
  const isNegative = isSigned && bytes.charCodeAt(order === 'little' ? bytes.length - 1 : 0) >= 0x80
  fillScratch(bytes, order, isNegative ? 0xff : 0)
  return (isSigned ? view.getInt32(4, true) : view.getUint32(4, true)) * 2 ** 32 + view.getUint32(0, true)
}

/** `size` is 4 or 8. */
export function packFloat(value: number, size: number, order: ByteOrder = 'big'): string {
  if (size === 4) view.setFloat32(0, value, true)
  else view.setFloat64(0, value, true)
  return readScratch(size, order)
}

export function unpackFloat(bytes: string, order: ByteOrder = 'big'): number {
  fillScratch(bytes, order)
  return bytes.length === 4 ? view.getFloat32(0, true) : view.getFloat64(0, true)
}
