import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { countedKeys } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { StructureType } from '../../keyspace/value.js'
import type { Reply } from '../../resp/reply.js'
import { NULL_ARRAY } from '../../resp/reply.js'
import { pops } from './key-roles.js'

/** Pops from one key. Gives `undefined` if the key is absent. */
type Pop = (key: string) => Reply | undefined

export const readPositive = (args: Arguments, message: string) => args.integerIn(1, Infinity, message)

export function readOneOf<Word extends string>(args: Arguments, ...words: Word[]): Word {
  const word = args.keyword() as Word
  if (!words.includes(word)) throw syntaxError()
  return word
}

/** Reads `numkeys key… end [COUNT count]`, which LMPOP and ZMPOP share. */
function readMultiPop<End extends string>(args: Arguments, ...ends: End[]) {
  const keys = args.take(readPositive(args, 'ERR numkeys should be greater than 0'))
  const end = readOneOf(args, ...ends)
  const count = args.accept('COUNT') ? readPositive(args, 'ERR count should be greater than 0') : 1
  args.end()
  return { keys, end, count }
}

function popFirst(keys: readonly string[], pop: Pop): Reply | undefined {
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

/** LMPOP or ZMPOP, and its blocking form. `popMany` gives what it took, or `undefined` if the key is absent. */
export function defineMultiPops<End extends string>(
  name: string,
  type: StructureType,
  plainPops: Record<End, string>,
  popMany: (context: Context, key: string, end: End, count: number) => Reply[] | undefined,
) {
  function readRequest(context: Context, args: Arguments) {
    const { keys, end, count } = readMultiPop(args, ...(Object.keys(plainPops) as End[]))
    const pop: Pop = (key) => {
      const taken = popMany(context, key, end, count)
      if (taken === undefined) return undefined
      context.propagateAs(plainPops[end].toUpperCase(), key, String(taken.length))
      return [key, taken]
    }
    return { keys, pop }
  }

  const immediate = defineCommand({
    name,
    arity: -4,
    flags: ['write'],
    keys: pops(countedKeys(1)),
    run(context, args) {
      const { keys, pop } = readRequest(context, args)
      return popFirst(keys, pop) ?? NULL_ARRAY
    },
  })
  const blocking = defineCommand({
    name: `b${name}`,
    arity: -5,
    flags: ['write', 'blocking'],
    keys: pops(countedKeys(2)),
    run(context, args) {
      // Redis checks the timeout last, though it comes first.
      const timeoutPosition = args.position++
      const { keys, pop } = readRequest(context, args)
      args.position = timeoutPosition
      return popFirstOrBlock(context, { keys, type, timeoutMs: args.timeoutSeconds() }, pop)
    },
  })
  return [immediate, blocking] as const
}
