import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { Reply } from '../../resp/reply.js'
import { double, ReplyError } from '../../resp/reply.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import { updates } from '../collections/key-roles.js'

type Options = Record<'NX' | 'XX' | 'GT' | 'LT' | 'CH' | 'INCR', boolean>

// Digits sort before letters, which spares a score the regular expression.
const isOption = (text = '') => text >= 'A' && /^(nx|xx|gt|lt|ch|incr)$/i.test(text)

function readOptions(args: Arguments, increments: boolean): Options {
  const options = { NX: false, XX: false, GT: false, LT: false, CH: false, INCR: increments }
  while (isOption(args.peek())) options[args.keyword() as keyof Options] = true
  const { NX, XX, GT, LT, INCR } = options
  if (args.done || args.remaining % 2 === 1) throw syntaxError()
  if (NX && XX) throw new ReplyError('ERR XX and NX options at the same time are not compatible')
  if ((GT && LT) || (NX && (GT || LT))) {
    throw new ReplyError('ERR GT, LT, and/or NX options at the same time are not compatible')
  }
  if (INCR && args.remaining > 2)
    throw new ReplyError('ERR INCR option supports a single increment-element pair')
  return options
}

/** The score that the member is to have, or `undefined` if the options say to leave it. */
function decideScore(current: number | undefined, given: number, options: Options): number | undefined {
  if (current === undefined) return options.XX ? undefined : given
  if (options.NX) return undefined
  const score = options.INCR ? current + given : given
  if (Number.isNaN(score)) throw new ReplyError('ERR resulting score is not a number (NaN)')
  return (options.GT && score <= current) || (options.LT && score >= current) ? undefined : score
}

function add({ db, settings }: Context, args: Arguments, increments: boolean): Reply {
  const key = args.key()
  const options = readOptions(args, increments)
  // All scores are read first, so that a bad one changes nothing.
  const entries: { given: number; member: string }[] = []
  while (!args.done) entries.push({ given: args.double(), member: args.string() })

  return db.upsert(key, SortedSetValue, (zset, changed) => {
    let added = 0
    let moved = 0
    let score: number | undefined
    for (const { given, member } of entries) {
      const current = zset.scoreOf(member)
      score = decideScore(current, given, options)
      if (score === undefined || score === current) continue
      if (current === undefined) {
        zset.insert(member, score, settings)
        added++
      } else {
        zset.rescore(member, score)
        moved++
      }
    }
    if (added + moved > 0) changed(options.INCR ? 'zincr' : 'zadd', added + moved)
    if (options.INCR) return score === undefined ? null : double(score)
    return options.CH ? added + moved : added
  })
}

export const zadd = defineCommand({
  name: 'zadd',
  arity: -4,
  flags: ['write', 'denyoom', 'fast'],
  keys: updates(firstKey),
  run: (context, args) => add(context, args, false),
})

export const zincrby = defineCommand({
  name: 'zincrby',
  arity: 4,
  flags: ['write', 'denyoom', 'fast'],
  keys: firstKey,
  run: (context, args) => add(context, args, true),
})
