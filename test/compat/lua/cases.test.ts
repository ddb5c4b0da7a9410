import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { toCommand } from '../rig/commands.js'
import { describeAgainstRedis } from '../rig/index.js'
import { showing } from './show.js'

const FOLDER = new URL('cases/', import.meta.url)

/** One script to a line. An indented line goes on with the one before, and a leading `=` stands for `return`. */
function scriptsIn(file) {
  return readFileSync(new URL(file, FOLDER), 'latin1')
    .trim()
    .split(/\r?\n(?! )/)
    .map((script) => script.replace(/^=/, 'return'))
}

function testScripts(rig, files) {
  test.each(files)('those in %s give the same results and errors', async (file) => {
    const scripts = scriptsIn(file).flatMap((script) => [script, showing(script)])
    const results = await rig.client.run(
      scripts.map((script) => toCommand(['EVAL', script, 1, 'key', 'a', 'b', 'c'])),
    )
    for (const [at, { engine, redis }] of results.entries())
      expect.soft(engine, scripts[at - (at % 2)]).toBe(redis)
  })
}

describeAgainstRedis('Lua scripts', (rig) => testScripts(rig, ['redis.txt']), { protocols: [3] })

describeAgainstRedis(
  'Lua scripts',
  (rig) => {
    testScripts(rig, readdirSync(FOLDER))

    const repeated = (text, count) =>
      Array.from({ length: count }, (_, i) => text.replaceAll('#', i)).join('')
    const nested = (opening, inner, closing, depth) => opening.repeat(depth) + inner + closing.repeat(depth)
    test.each([
      ['nested parentheses', 195, 201, (n) => `return ${nested('(', '1', ')', n)}`],
      ['nested blocks', 195, 201, (n) => nested('do ', 'return 1', ' end', n)],
      ['nested functions', 64, 68, (n) => nested('return (function() ', 'return 1', ' end)()', n)],
      ['concatenations', 195, 201, (n) => `local a = 'a' return a${'..a'.repeat(n)}`],
      ['locals', 199, 201, (n) => `${repeated('local a# = # ', n)} return a7`],
      [
        'upvalues',
        59,
        62,
        (n) => `${repeated('local a# = # ', n)} return (function() return 0${repeated('+a#', n)} end)()`,
      ],
      ['arguments', 246, 250, (n) => `return select('#'${',1'.repeat(n)})`],
      ['targets of an assignment', 196, 201, (n) => `local a a${',a'.repeat(n)} = 1 return a`],
      [
        'items of a constructor',
        48,
        53,
        (n) => `local t = {${'1,'.repeat(n)} [50] = 2, nil, 3} return {#t, t[50]}`,
      ],
    ])('%s have the same limit', async (_, least, most, scriptOf) => {
      for (let size = least; size <= most; size++) await rig.same(['EVAL', scriptOf(size), 0])
    })

    test('every kind of line break counts as one line', async () => {
      for (const end of ['\n', '\r', '\r\n', '\n\r', '\r\r']) {
        await rig.same(
          ['EVAL', `return [[${end}a${end}b]] .. 'c\\${end}'`, 0],
          ['EVAL', `--${end}${end}error('a')`, 0],
        )
      }
    })
  },
  { protocols: [2] },
)
