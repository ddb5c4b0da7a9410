// What DUMP gives and RESTORE takes: a value's type and content, the RDB version, and a checksum of all that.
import type { Value } from '../keyspace/value.js'
import type { Settings } from '../settings/settings.js'
import { contentOf, replyText } from '../structures/mutable-string.js'
import { CHECKSUM_SIZE, Crc64 } from './crc64.js'
import { FIELD_EXPIRY_VERSION, NEWEST_READ_VERSION, RdbError, Type, WRITTEN_VERSION } from './format.js'
import { RdbInput } from './input.js'
import { RdbOutput } from './output.js'
import { readValue } from './read-value.js'
import { rdbCompression } from './settings.js'
import { capture, finish } from './write-value.js'

export const FOOTER_SIZE = 2 + CHECKSUM_SIZE

export function dumpValue(value: Value, settings: Settings): string {
  const output = new RdbOutput(settings.get(rdbCompression))
  let version = WRITTEN_VERSION
  if (typeof value === 'string' || value.type === 'string') {
    output.byte(Type.string)
    output.string(contentOf(value))
  } else {
    const captured = capture(value)
    if (captured.type === Type.expiringHash) version = FIELD_EXPIRY_VERSION
    output.byte(captured.type)
    finish(captured.write(output))
  }
  return sealPayload(output, version)
}

/** All that was written, with the footer. */
export function sealPayload(output: RdbOutput, version = WRITTEN_VERSION): string {
  output.raw(Uint8Array.of(version, 0))
  const chunks = output.take()
  const crc = new Crc64()
  for (const chunk of chunks) crc.update(chunk)
  return replyText(Buffer.concat([...chunks, crc.digest()]))
}

export function hasValidFooter(payload: Buffer): boolean {
  if (payload.length < FOOTER_SIZE) return false
  if (payload.readUInt16LE(payload.length - FOOTER_SIZE) > NEWEST_READ_VERSION) return false
  const checksum = new Crc64().update(payload.subarray(0, -CHECKSUM_SIZE)).digest()
  return checksum.equals(payload.subarray(-CHECKSUM_SIZE))
}

/** Throws an `RdbError` unless the payload holds a sound value that takes at most `room` bytes of memory. */
export function restoreValue(payload: Buffer, settings: Settings, room: number): Value {
  const input = new RdbInput(room)
  input.feed(payload.subarray(1, -FOOTER_SIZE))
  const { done, value } = readValue(input, payload[0]!, settings).next()
  if (!done) throw new RdbError('the value is cut short')
  if (typeof value !== 'string' && value.isEmpty) throw new RdbError('the collection is empty')
  return value
}
