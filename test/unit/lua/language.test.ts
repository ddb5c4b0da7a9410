import { expect, test } from 'vitest'
import { startScripting } from './run.js'

// The expected values are redis-server 7.0.15's. test/compat/lua asks it about many more.
test.each([
  [
    "return tostring(1700000000 * 1000) .. ' ' .. 10 / 2 .. ' ' .. 2 ^ 53",
    '1700000000000 5 9.007199254741e+15',
  ],
  ["return {3.7, -3.7, true, false, 'a', nil, 1}", [3, -3, 1, null, 'a']],
  ["return redis.call('ECHO', 0.1)", '0.10000000000000001'],
  ["return string.format('%.17g', 10 ^ -5)", '1.0000000000000001e-05'],
  ["return string.format('%.0f %.0f %5.2f|%-4d|%x', 0.5, 1.5, 0.125, 7, 255)", '0 2  0.12|7   |ff'],
  ['local fs = {} for i = 1, 2 do fs[i] = function() return i end end return {fs[1](), fs[2]()}', [1, 2]],
  ["local function f(...) return select('#', ...), ... end return {f(7, 8), f(9)}", [2, 1, 9]],
  ["local function f(n) if n == 0 then return 'done' end return f(n - 1) end return f(1e5)", 'done'],
  ['return setmetatable({}, {__index = function(_, k) return k * 2 end})[21]', 42],
  [
    'local f = coroutine.wrap(function(a) return coroutine.yield(a + 1) * 2 end) return {f(1), f(5)}',
    [2, 10],
  ],
  ["return {('a=1, b=2'):gsub('(%w)=(%w)', '%2=%1')}", ['1=a, 2=b', 2]],
  ['return cjson.encode({a = 1, b = {1, 2}, c = cjson.decode("null")})', '{"a":1,"c":null,"b":[1,2]}'],
  ["return cmsgpack.pack({1, 'a', -200})", '\x93\x01\xa1a\xd1\xff\x38'],
  ["return {struct.unpack('>HB', struct.pack('>I3', 0x010203))}", [258, 3, 4]],
  ['return bit.tohex(bit.bxor(-1, 255))', 'ffffff00'],
])('%s', async (script, expected) => {
  const { run } = await startScripting()
  expect(await run(script)).toEqual(expected)
})

test('an error names the variable, the line and the script', async () => {
  const { call, run } = await startScripting()
  const script = 'local t = {}\nreturn t.a.b'
  const sha = await call('SCRIPT', 'LOAD', script)
  expect((await run(script)).message).toBe(
    `ERR user_script:2: attempt to index field 'a' (a nil value) script: ${sha}, on @user_script:2.`,
  )
})

test('a table without a message can be thrown, which ends redis-server 7.0.15', async () => {
  const { run } = await startScripting()
  expect((await run('error({})')).message).toMatch(/^ERR unknown error script: /)
})

test('a table that holds itself is cut off with an error', async () => {
  const { run } = await startScripting()
  expect((await run('local t = {} t[1] = t return t')).flat(Infinity)).toEqual([
    new Error('ERR reached lua stack limit'),
  ])
})

test.each([
  ['a sum of 100,000 terms', `local a = 1 return 0${' + a'.repeat(100_000)}`, 100_000],
  [
    'a chain of fields and calls',
    `local t = {n = 1} function t.f() return t end return t${'.f()'.repeat(5000)}.n`,
    1,
  ],
  ['a chain of or', `local a return a${' or a'.repeat(10_000)} or 1`, 1],
  ['a chain of elseif', `local a if a then${' elseif a then'.repeat(10_000)} else return 1 end`, 1],
  ['a constructor', `return #{${'{},'.repeat(10_000)}}`, 10_000],
])('%s is not too long', async (_, script, expected) => {
  const { run } = await startScripting()
  expect(await run(script)).toBe(expected)
})

test("cjson's settings last until SCRIPT FLUSH, and only in their own engine", async () => {
  const [one, other] = [await startScripting(), await startScripting()]
  const third = 'return cjson.encode(1 / 3)'
  await one.run('cjson.encode_number_precision(2)')
  expect([await one.run(third), await other.run(third)]).toEqual(['0.33', '0.33333333333333'])
  await one.call('SCRIPT', 'FLUSH')
  expect(await one.run(third)).toBe('0.33333333333333')
})
