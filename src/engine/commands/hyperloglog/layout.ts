// A HyperLogLog is a string: `HYLL`, the encoding, three spare bytes, the cached count, and then the registers.
import { ReplyError } from '../../resp/reply.js'

export const MAGIC = 'HYLL'
export const ENCODING_AT = 4
export const COUNT_AT = 8
export const HEADER_SIZE = 16
export const Encoding = { dense: 0, sparse: 1 } as const

/** So many bits of an element's hash choose its register. */
export const INDEX_BITS = 14
export const REGISTERS = 1 << INDEX_BITS
/** A rank is the position of the lowest 1 among the other bits, or this if they are all 0. */
export const HIGHEST_RANK = 64 - INDEX_BITS + 1

export const corrupted = () => new ReplyError('INVALIDOBJ Corrupted HLL object detected')
