export const MAGIC = 'REDIS'
/** The version that Redis 7.0 writes, and the newest that it reads. */
export const WRITTEN_VERSION = 10
/** Redis 7.4 and later. Written only where a hash's field has a deadline, which no older version can say. */
export const FIELD_EXPIRY_VERSION = 12
export const NEWEST_READ_VERSION = 12
export const FIRST_VERSION_WITH_CHECKSUM = 5

/** The byte before a key: the value's type and how it is laid out. */
export const Type = {
  string: 0,
  list: 1,
  set: 2,
  sortedSetWithTextScores: 3,
  hash: 4,
  sortedSet: 5,
  hashZipmap: 9,
  listZiplist: 10,
  setIntset: 11,
  sortedSetZiplist: 12,
  hashZiplist: 13,
  listOfZiplists: 14,
  stream1: 15,
  hashListpack: 16,
  sortedSetListpack: 17,
  listOfListpacks: 18,
  stream2: 19,
  setListpack: 20,
  stream3: 21,
  expiringHashCandidate: 22,
  expiringHashListpackCandidate: 23,
  expiringHash: 24,
  expiringHashListpack: 25,
} as const

/** The bytes that stand where a type would, and start something other than a key. */
export const Opcode = {
  slotInfo: 244,
  library: 245,
  idleSeconds: 248,
  frequency: 249,
  aux: 250,
  tableSizes: 251,
  expiresAtMs: 252,
  expiresAtSeconds: 253,
  selectDb: 254,
  end: 255,
} as const

/** The first byte of a length or a string, where its top two bits do not say it all. */
export const Prefix = {
  length14: 0x40,
  length32: 0x80,
  length64: 0x81,
  int8: 0xc0,
  int16: 0xc1,
  int32: 0xc2,
  lzf: 0xc3,
} as const

/** Redis's latest time, 2^63 - 1, would round up to what no longer fits in 64 bits. */
export const LATEST_TIME = 2 ** 63 - 1024

/** -1 as an unsigned 64-bit length: a consumer group that does not know how many entries it has read. */
export const UNKNOWN_ENTRIES_READ = 2n ** 64n - 1n

/** The data is damaged, or holds something that this engine lacks. */
export class RdbError extends Error {
  override readonly name = 'RdbError'
  /** Where the record at fault starts. Set by the decoder of a whole file. */
  offset = 0
}

/** The data may be sound, but it outgrows the memory that it was given. */
export class RdbTooLarge extends RdbError {
  constructor() {
    super('the data does not fit in memory')
  }
}

const UNSUPPORTED: Record<number, string> = {
  6: "a module's value",
  7: "a module's value",
  246: 'a library of functions from a release candidate of Redis 7.0',
  247: "a module's own data",
}

export function unsupportedType(type: number): RdbError {
  const what = UNSUPPORTED[type]
  return new RdbError(what ? `${what} (type ${type}) is not supported` : `type ${type} is unknown`)
}
