import { defineCommand } from '../../dispatch/command.js'
import { flagged, keyAt } from '../../dispatch/keys.js'
import { excerpt } from '../../errors.js'
import { OK, ReplyError, status } from '../../resp/reply.js'
import { hllSparseMaxBytes } from '../../settings/encodings.js'
import { editSketch } from './edit.js'
import { estimate } from './estimate.js'
import { REGISTERS } from './layout.js'
import { Sketch } from './sketch.js'
import { forEachRun } from './sparse.js'

const SELF_TEST_ELEMENTS = 100_000
const SIX_STANDARD_ERRORS = (6 * 1.04) / Math.sqrt(REGISTERS)

function describeRuns(sketch: Sketch): string {
  if (sketch.isDense) throw new ReplyError('ERR HLL encoding is not sparse')
  const runs: string[] = []
  forEachRun(sketch.bytes, ({ rank, length, size }) =>
    runs.push(rank > 0 ? `v:${rank},${length}` : `${size === 1 ? 'z' : 'Z'}:${length}`),
  )
  return runs.join(' ')
}

export const pfdebug = defineCommand({
  name: 'pfdebug',
  arity: 3,
  flags: ['write', 'denyoom', 'admin'],
  keys: flagged(keyAt(2), 'RW', 'access'),
  run({ db }, args) {
    const subcommand = args.string()
    return editSketch(db, args.key(), (sketch, changed, isNew) => {
      if (isNew) throw new ReplyError('ERR The specified key does not exist')
      const name = subcommand.toUpperCase()
      if (name === 'ENCODING') return status(sketch.isDense ? 'dense' : 'sparse')
      if (name === 'DECODE') return describeRuns(sketch)
      if (name !== 'TODENSE' && name !== 'GETREG')
        throw new ReplyError(`ERR Unknown PFDEBUG subcommand '${excerpt(subcommand)}'`)
      const wasSparse = sketch.makeDense()
      if (wasSparse) changed()
      return name === 'GETREG' ? [...sketch.ranks()] : Number(wasSparse)
    })
  },
})

/** Counts the same elements in both encodings, which must agree with each other and come near the truth. */
export const pfselftest = defineCommand({
  name: 'pfselftest',
  arity: 1,
  flags: ['admin'],
  run({ settings }) {
    const maxSparseSize = settings.get(hllSparseMaxBytes)
    const [sparse, dense] = [Sketch.empty(), Sketch.empty()]
    dense.makeDense()
    for (let added = 1, checkAt = 1; added <= SELF_TEST_ELEMENTS; added++) {
      for (const sketch of [sparse, dense]) sketch.add(String(added), maxSparseSize)
      if (added < checkAt) continue
      checkAt *= 10
      const count = estimate(dense.ranks())
      if (count !== estimate(sparse.ranks())) throw new ReplyError('TESTFAILED the encodings disagree')
      if (Math.abs(Number(count) - added) > Math.ceil(added * SIX_STANDARD_ERRORS))
        throw new ReplyError(`TESTFAILED ${added} elements were counted as ${count}`)
    }
    return OK
  },
})
