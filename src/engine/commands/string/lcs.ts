import { defineCommand } from '../../dispatch/command.js'
import { keyRange } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { typeOf } from '../../keyspace/value.js'
import { map, ReplyError } from '../../resp/reply.js'
import { textOf } from '../../structures/mutable-string.js'

/** Bytes that follow each other in both strings. */
interface Run {
  a: number
  b: number
  length: number
}

/** The runs of a longest common subsequence, last first. Ties are broken as Redis breaks them. */
function commonRuns(a: string, b: string): Run[] {
  const width = b.length + 1
  const lengths = new Uint32Array((a.length + 1) * width)
  const at = (i: number, j: number) => lengths[i * width + j]!
  const match = (i: number, j: number) => a.charCodeAt(i - 1) === b.charCodeAt(j - 1)
  for (let i = 1; i <= a.length; i++) {
    for (let j = 1; j <= b.length; j++) {
      lengths[i * width + j] = match(i, j) ? at(i - 1, j - 1) + 1 : Math.max(at(i - 1, j), at(i, j - 1))
    }
  }

  const runs: Run[] = []
  for (let i = a.length, j = b.length; i > 0 && j > 0;) {
    let length = 0
    for (; i > 0 && j > 0 && match(i, j); i--, j--) length++
    if (length > 0) runs.push({ a: i, b: j, length })
    else if (at(i - 1, j) > at(i, j - 1)) i--
    else j--
  }
  return runs
}

export const lcs = defineCommand({
  name: 'lcs',
  arity: -3,
  flags: ['readonly'],
  keys: keyRange(1, 2),
  run({ db, longestBulk }, args) {
    const values = args.take(2).map((key) => db.lookup(key) ?? '')
    if (values.some((value) => typeOf(value) !== 'string')) {
      throw new ReplyError('ERR The specified keys must contain string values')
    }
    const [a = '', b = ''] = values.map(textOf)
    const wants = { indexes: false, length: false, runLengths: false, shortestRun: 0 }
    while (!args.done) {
      if (args.accept('IDX')) wants.indexes = true
      else if (args.accept('LEN')) wants.length = true
      else if (args.accept('WITHMATCHLEN')) wants.runLengths = true
      else if (args.accept('MINMATCHLEN')) wants.shortestRun = args.integer()
      else throw syntaxError()
    }
    if (wants.indexes && wants.length) {
      throw new ReplyError('ERR If you want both the length and indexes, please just use IDX.')
    }
    if ((a.length + 1) * (b.length + 1) * Uint32Array.BYTES_PER_ELEMENT > longestBulk) {
      throw new ReplyError('ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len')
    }

    const runs = commonRuns(a, b)
    const common = runs.reduce((later, run) => a.slice(run.a, run.a + run.length) + later, '')
    if (!wants.indexes) return wants.length ? common.length : common
    const matches = runs
      .filter(({ length }) => length >= wants.shortestRun)
      .map(({ a, b, length }) => [
        [a, a + length - 1],
        [b, b + length - 1],
        ...(wants.runLengths ? [length] : []),
      ])
    return map(['matches', matches, 'len', common.length])
  },
})
