// An argument that runs past the end of the file was cut short by a crash, or has a damaged length with acknowledged
// writes behind it. The log has no checksum, and a value may itself hold commands, so only the shape of the rest tells.
import { LogDamage, LogParser } from './log-parser.js'

/**
 * `rest` begins at the argument's length. It is `damaged` if the file is whole with the argument ending at its first
 * line break before a marker, and chance cannot explain that. It is `doubtful` if it merely ends in whole commands.
 */
export function judgeTornArgument(rest: Buffer, laterArguments: number): 'torn' | 'doubtful' | 'damaged' {
  if (!endsInWholeCommands(rest)) return 'torn'
  const start = rest.indexOf('\r\n') + 2
  const end = Math.min(
    ...['$', '*', '#'].map((marker) => rest.indexOf(`\r\n${marker}`, start)).filter((at) => at >= 0),
  )
  if (end === Infinity) return 'doubtful'

  const after = rest.subarray(end + 2)
  const isExplained =
    laterArguments === 0
      ? differInOneDigit(rest.toString('latin1', 1, start - 2), String(end - start))
      : !/\*\d+$/.test(rest.toString('latin1', Math.max(start, end - 11), end))
  const commands =
    laterArguments === 0 ? after : Buffer.concat([Buffer.from(`*${laterArguments}\r\n`), after])
  return isExplained && readAll(commands).isWhole ? 'damaged' : 'doubtful'
}

function differInOneDigit(a: string, b: string): boolean {
  return a.length === b.length && [...a].filter((digit, at) => digit !== b[at]).length === 1
}

function endsInWholeCommands(bytes: Buffer): boolean {
  for (let from = 0; ;) {
    const start = bytes.indexOf('\r\n*', from) + 2
    if (start < 2) return false
    const { isWhole, offset } = readAll(bytes.subarray(start))
    if (isWhole) return true
    from = start + Math.max(0, offset - 2)
  }
}

function readAll(bytes: Buffer): { isWhole: boolean; offset: number } {
  const parser = new LogParser()
  parser.feed(bytes)
  try {
    while (parser.next());
  } catch (error) {
    if (!(error instanceof LogDamage)) throw error
  }
  return { isWhole: parser.recordEnd === bytes.length, offset: parser.offset }
}
