import type { Arguments } from '../../dispatch/arguments.js'
import type { Context } from '../../dispatch/context.js'
import { syntaxError } from '../../errors.js'
import type { StructureType } from '../../keyspace/value.js'
import type { Reply } from '../../resp/reply.js'
import { NULL_ARRAY } from '../../resp/reply.js'

/** Pops from one key. Gives `undefined` if the key is absent. */
type Pop = (key: string) => Reply | undefined

export const readPositive = (args: Arguments, message: string) => args.integerIn(1, Infinity, message)

export function readOneOf<Word extends string>(args: Arguments, ...words: Word[]): Word {
  const word = args.keyword() as Word
  if (!words.includes(word)) throw syntaxError()
  return word
}

/** Reads `numkeys key… end [COUNT count]`, which LMPOP and ZMPOP share. */
export function readMultiPop<End extends string>(args: Arguments, ...ends: End[]) {
  const keys = args.take(readPositive(args, 'ERR numkeys should be greater than 0'))
  const end = readOneOf(args, ...ends)
  const count = args.accept('COUNT') ? readPositive(args, 'ERR count should be greater than 0') : 1
  args.end()
  return { keys, end, count }
}

/** As `readMultiPop`, after a timeout, which Redis checks last though it comes first. */
export function readBlockingMultiPop<End extends string>(args: Arguments, ...ends: End[]) {
  const timeoutPosition = args.position++
  const request = readMultiPop(args, ...ends)
  args.position = timeoutPosition
  return { ...request, timeoutMs: args.timeoutSeconds() }
}

export function popFirst(keys: readonly string[], pop: Pop): Reply | undefined {
  for (const key of keys) {
    const reply = pop(key)
    if (reply !== undefined) return reply
  }
  return undefined
}

export function popFirstOrBlock(
  context: Context,
  request: { keys: string[]; type: StructureType; timeoutMs: number },
  pop: Pop,
): Reply {
  const { keys, type, timeoutMs } = request
  return (
    popFirst(keys, pop) ?? context.block({ keys, type, timeoutMs, timeoutReply: NULL_ARRAY, attempt: pop })
  )
}
