export const SLOT_COUNT = 16384

// CRC-16/XMODEM, as the Redis Cluster specification prescribes.
const CRC_TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1
  return crc
})

/** What stands between the first `{` and the next `}`, if that is not empty. */
export function hashTag(key: string): string | undefined {
  const open = key.indexOf('{')
  const close = open === -1 ? -1 : key.indexOf('}', open)
  return close > open + 1 ? key.slice(open + 1, close) : undefined
}

/** The cluster slot of a key given as bytes, one to a character. */
export function slotOfBytes(key: string): number {
  const hashed = hashTag(key) ?? key
  let crc = 0
  for (let index = 0; index < hashed.length; index++) {
    crc = ((crc << 8) & 0xffff) ^ CRC_TABLE[(crc >> 8) ^ hashed.charCodeAt(index)]!
  }
  return crc % SLOT_COUNT
}

/** The cluster slot of a key that is sent as UTF-8. */
export function slotOfText(key: string): number {
  const isAscii = Buffer.byteLength(key) === key.length
  return slotOfBytes(isAscii ? key : Buffer.from(key).toString('latin1'))
}
