import type { Context } from '../../dispatch/context.js'
import { parseInteger } from '../../numbers/integers.js'
import { ReplyError } from '../../resp/reply.js'
import type { MutableString, StringValue } from '../../structures/mutable-string.js'

/** Reads a bit offset. Given a field's width, it also takes `#n` for the nth such field. */
export function parseBitOffset({ longestBulk, isReplaying }: Context, text: string, width?: number): number {
  const isIndex = width !== undefined && text.startsWith('#')
  const offset = (parseInteger(isIndex ? text.slice(1) : text) ?? -1) * (isIndex ? width : 1)
  if (offset >= 0 && (offset < longestBulk * 8 || isReplaying)) return offset
  throw new ReplyError('ERR bit offset is not an integer or out of range')
}

// Offsets pass 2^32 when proto-max-bulk-len is raised, so no shifts here.
export const byteOf = (bitOffset: number) => Math.floor(bitOffset / 8)

/** Bit 0 is the highest of the first byte. Past the end all are 0. */
export function bitAt(value: StringValue, offset: number): number {
  const index = byteOf(offset)
  if (index >= value.length) return 0
  const byte = typeof value === 'string' ? value.charCodeAt(index) : value.buffer[index]!
  return (byte >>> (7 - (offset % 8))) & 1
}

/** Gives the bit that was there. The value must be long enough. */
export function setBitAt(value: MutableString, offset: number, bit: number): number {
  const old = bitAt(value, offset)
  if (old === bit) return old
  value.willChange(byteOf(offset), byteOf(offset) + 1)
  value.buffer[byteOf(offset)]! ^= 0x80 >>> (offset % 8)
  return old
}

/** The bytes from `start` up to `end`, for reading only. */
export function bytesIn(value: StringValue, start = 0, end = value.length): Uint8Array {
  return typeof value === 'string'
    ? Buffer.from(value.slice(start, end), 'latin1')
    : value.buffer.subarray(start, end)
}
