import { expect, test } from 'vitest'
import { brokenProgram } from '../../compat/lua/broken-programs.js'
import { Generator } from '../../compat/rig/generator.js'
import { startScripting } from './run.js'

const SEEDS = Number(process.env.FUZZ_SEEDS ?? 1000)
const SHA_OR_SYNTAX_ERROR = /^([\da-f]{40}$|ERR Error compiling script \(new function\): user_script:\d+: )/

async function load(call, source) {
  const reply = await call('SCRIPT', 'LOAD', source)
  return reply.message ?? reply
}

test('any text either compiles or gets a syntax error', async () => {
  const { call } = await startScripting()
  for (let seed = 0; seed < SEEDS; seed++) {
    expect(await load(call, brokenProgram(new Generator(seed))), `seed ${seed}`).toMatch(SHA_OR_SYNTAX_ERROR)
  }
})

test.each([
  '(',
  '{',
  '-',
  '- ',
  'not ',
  'a[',
  'f(',
  '1^',
  'function() return ',
  '[',
  '=',
  '[=',
  '"\\',
  '1',
  '1.',
  '--[',
  '[[]',
])('so does %j repeated 100,000 times', async (piece) => {
  const { call } = await startScripting()
  expect(await load(call, `return ${piece.repeat(100_000)}`)).toMatch(SHA_OR_SYNTAX_ERROR)
})
