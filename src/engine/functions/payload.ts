// Libraries in an RDB file, and in the payload of FUNCTION DUMP: for each an opcode and its code.
import { Opcode, RdbError } from '../rdb/format.js'
import { RdbInput } from '../rdb/input.js'
import { RdbOutput } from '../rdb/output.js'
import { FOOTER_SIZE, hasValidFooter, sealPayload } from '../rdb/payload.js'
import { rdbCompression } from '../rdb/settings.js'
import { ReplyError } from '../resp/reply.js'
import type { Settings } from '../settings/settings.js'
import type { Libraries } from './libraries.js'

export function writeLibraries(output: RdbOutput, libraries: Libraries): void {
  for (const { code } of libraries.all()) {
    output.byte(Opcode.library)
    output.string(code)
  }
}

export function dumpLibraries(libraries: Libraries, settings: Settings): string {
  const output = new RdbOutput(settings.get(rdbCompression))
  writeLibraries(output, libraries)
  return sealPayload(output)
}

/** The code of each library in a dump. None may expand to more than `room` bytes. */
export function* codesIn(dump: string, room: number): Generator<string> {
  const payload = Buffer.from(dump, 'latin1')
  if (!hasValidFooter(payload)) throw new ReplyError('ERR DUMP payload version or checksum are wrong')
  const input = new RdbInput(room)
  input.feed(payload.subarray(0, -FOOTER_SIZE))
  for (let opcode; (opcode = input.tryByte()) !== undefined;) {
    if (opcode !== Opcode.library) throw new ReplyError('ERR given type is not a function')
    yield readCode(input)
  }
}

function readCode(input: RdbInput): string {
  try {
    const code = input.tryString()
    if (code !== undefined) return code
  } catch (error) {
    if (!(error instanceof RdbError)) throw error
  }
  throw new ReplyError('ERR Failed loading library payload')
}
