import type { Arguments } from '../dispatch/arguments.js'
import type { Context } from '../dispatch/context.js'
import { syntaxError } from '../errors.js'
import { compileFilter } from '../glob.js'
import type { Reply } from '../resp/reply.js'
import { weighedPattern } from './pattern.js'

export interface ScanOptions {
  count: number
  matches: (text: string) => boolean
  /** In lower case. */
  type?: string
}

/** Reads what follows the cursor. Only SCAN itself takes a TYPE. */
export function readScanOptions(memory: Context['memory'], args: Arguments, takesType = false): ScanOptions {
  const options: ScanOptions = { count: 10, matches: () => true }
  while (!args.done) {
    if (args.accept('COUNT')) options.count = args.integer()
    else if (args.accept('MATCH')) options.matches = compileFilter(weighedPattern(memory, args.string()))
    else if (takesType && args.accept('TYPE')) options.type = args.string().toLowerCase()
    else throw syntaxError()
    if (options.count < 1) throw syntaxError()
  }
  return options
}

export function scanReply(cursor: number, items: readonly Reply[]): Reply {
  return [String(cursor), items]
}
