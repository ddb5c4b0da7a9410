import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, keyRange } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { Reply } from '../../resp/reply.js'
import { double, pairs } from '../../resp/reply.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import { pops } from '../collections/key-roles.js'
import { defineMultiPops, popFirstOrBlock } from '../collections/popping.js'

type End = 'MIN' | 'MAX'

const EVENT = { MIN: 'zpopmin', MAX: 'zpopmax' }

/** Gives `[member, score]` for each entry taken, or `undefined` if the key is absent. */
function pop({ db, memory }: Context, key: string, end: End, most: number): Reply[][] | undefined {
  return db.update(key, SortedSetValue, (zset, changed) => {
    const entries: Reply[][] = []
    const count = Math.min(most, zset.size)
    memory.requireRoomForItems(count)
    const descending = end === 'MAX'
    zset.take(descending ? zset.size - 1 : 0, count, descending, (member, score) =>
      entries.push([member, double(score)]),
    )
    if (count > 0) changed(EVENT[end], count)
    return entries
  })
}

const definePop = (name: string, end: End) =>
  defineCommand({
    name,
    arity: -2,
    flags: ['write', 'fast'],
    keys: pops(firstKey),
    run(context, args) {
      const key = args.key()
      if (args.done) return pop(context, key, end, 1)?.[0] ?? []
      if (args.remaining > 1) throw syntaxError()
      return pairs(pop(context, key, end, args.count())?.flat() ?? [])
    },
  })

const defineBlockingPop = (name: string, end: End) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['write', 'noscript', 'blocking', 'fast'],
    keys: pops(keyRange(1, -2)),
    run(context, args) {
      const keys = args.take(args.remaining - 1)
      return popFirstOrBlock(
        context,
        { keys, type: SortedSetValue, timeoutMs: args.timeoutSeconds() },
        (key) => {
          const entry = pop(context, key, end, 1)?.[0]
          if (entry === undefined) return undefined
          context.propagateAs(`ZPOP${end}`, key)
          return [key, ...entry]
        },
      )
    },
  })

export const zpopmin = definePop('zpopmin', 'MIN')
export const zpopmax = definePop('zpopmax', 'MAX')
export const bzpopmin = defineBlockingPop('bzpopmin', 'MIN')
export const bzpopmax = defineBlockingPop('bzpopmax', 'MAX')
export const [zmpop, bzmpop] = defineMultiPops('zmpop', SortedSetValue, EVENT, pop)
