import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startScripting } from './run.js'

const KILLED = /^ERR Script killed after running for more than lua-time-limit \(5 ms\) script: \w{40}, on /

test.each([
  'while true do end',
  'repeat until false',
  'for i = 1, math.huge do end',
  'for _ in function() return 1 end do end',
  'for _ in math.random, 1, 1 do end',
  'local function f() return f() end f()',
  'local function f(n) if n > 0 then f(n - 1) f(n - 1) end end f(99)',
  'while true do pcall(function() while true do end end) end',
  'xpcall(function() while true do end end, function() while true do end end)',
  'coroutine.resume(coroutine.create(function() while true do end end)) return 1',
  "loadstring('while true do end')()",
  "load(function() return ' ' end)",
  "while true do redis.pcall('PING') end",
  "pcall(string.find, ('a'):rep(99), ('a*'):rep(20) .. 'b')",
  "string.gsub(('a'):rep(1e6), '.-b', '')",
  "string.find(('a'):rep(4e6), ('a'):rep(2e6) .. 'b', 1, true)",
  'table.insert({}, -2 ^ 31, 1)',
  'local t = {} for i = 1, 99 do t = {t, t} end return t',
  'local t = {} for i = 1, 99 do t = {t, t} end cjson.encode(t)',
  'local t = {} for i = 1, 9 do t[i] = t end cmsgpack.pack(t)',
  'error(setmetatable({}, {__index = function() while true do end end}).a)',
])('lua-time-limit stops %s', async (script) => {
  const { run } = await startScripting({ 'lua-time-limit': 5 })
  expect((await run(script)).message).toMatch(KILLED)
  expect(await run('return 1')).toBe(1)
})

test('it does so while fake timers hold the clock still, and the writes are undone', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const { call, run } = await startScripting({ 'lua-time-limit': 5 })
  expect((await run("redis.call('SET', 'k', 'v') while true do end")).message).toMatch(KILLED)
  expect(await call('GET', 'k')).toBe(null)
  expect((await call('SCRIPT', 'KILL')).message).toMatch(/^NOTBUSY/)
})

test('time in which the process was paused does not count', async () => {
  const { call, run } = await startScripting({ 'lua-time-limit': 5000 })
  // Each look at the clock finds that a minute has passed, in which the processor did nothing.
  let seconds = 0
  const uptime = vi.spyOn(process, 'uptime').mockImplementation(() => (seconds += 60))
  onTestFinished(() => uptime.mockRestore())
  expect(await run("for i = 1, 2000 do end return redis.call('INCR', 'k')")).toBe(1)
  expect(seconds).toBeGreaterThan(180)
  expect(await call('GET', 'k')).toBe('1')
})

test('lua-time-limit stops a loop of tonumber over a long string', async () => {
  const { run } = await startScripting({ 'lua-time-limit': 5 })
  const reply = await run("local s = ('1'):rep(2e7) for i = 1, 100 do tonumber(s) end")
  expect(reply.message).toMatch(KILLED)
})

test.each([
  ...['tonumber(s)', 'tonumber(s, 16)', 'x = s + 1', 'for i = s, 0 do end', 'math.floor(s)', 'bit.bnot(s)'],
  ...[
    'x = s < u',
    'x = s <= u',
    'x = s == u',
    'rawequal(s, u)',
    'x = small[u]',
    'x = large[u]',
    'small[u] = nil',
  ],
  ...["s:find('x', 1, true)", "('x'):find(s)", "('x'):match(s)", "('x'):gmatch(s)", "('x'):gsub(s, '')"],
  ...[
    "('%.1s'):format(s)",
    'pcall(string.format, s)',
    's:lower()',
    "pcall(struct.unpack, 's', s)",
    'pcall(struct.size, s)',
  ],
  ...['cjson.decode(s)', 'loadstring(s)', 'pcall(error, s)', 'pcall(assert, false, s)', 'table.sort({s, u})'],
  ...['redis.sha1hex(s)', 'redis.error_reply(s)', 'redis.log(redis.LOG_DEBUG, s)', 'redis.pcall(s)'],
  ...["redis.call('EXISTS', s)", "redis.call('GET', 'long')", "redis.call('KEYS', 'x')"],
  'list[0.5] = 1 list[i + 0.5] = 1 list[i + 0.5] = nil',
])('the clock is read for each step of %s, which may take long', async (step) => {
  const { call, run } = await startScripting()
  const long = '1'.repeat(40_000)
  await call('SET', 'long', long)
  const script = `
    local s, u, small, large, list, x = ARGV[1], ARGV[2], {a = 1}, {}, {}
    for i = 1, 20 do large['k' .. i] = i end
    for i = 1, 2000 do list[i] = i end
    for i = 1, ARGV[3] do ${step} end`
  const uptime = vi.spyOn(process, 'uptime')
  onTestFinished(() => uptime.mockRestore())
  async function readingsFor(steps) {
    uptime.mockClear()
    expect(await run(script, long, `${long.slice(1)}2`, steps)).toBe(null)
    return uptime.mock.calls.length
  }
  await readingsFor(0)
  expect((await readingsFor(10)) - (await readingsFor(0))).toBeGreaterThanOrEqual(10)
})

test.each([
  'local function f() return 1 + f() end f()',
  'local function f(...) return f(1, unpack({...}, 1, 7000)) + 1 end f()',
  'local function f() return coroutine and 1 + f() end f()',
  'local function f() coroutine.wrap(f)() end f()',
  'local t = setmetatable({}, {__index = function(t, k) return t[k] end}) return t.a',
  "string.match(('a'):rep(1e5), ('a?'):rep(1e5))",
  "cmsgpack.unpack(('\\145'):rep(1e5))",
])('the stack overflows into an error in %s', async (script) => {
  const { run } = await startScripting()
  expect((await run(script)).message).toMatch(/^ERR .*stack overflow script: /)
  expect(await run('return 1')).toBe(1)
})

test('the stack never overflows in the middle of a command', async () => {
  const { call, run } = await startScripting()
  const added = await run(`
    local added = 0
    local function descend()
      redis.call('ZADD', 'z', added, added)
      added = added + 1
      descend()
    end
    local _, message = pcall(descend)
    assert(message:find('^user_script:%d+: stack overflow'), message)
    return added`)
  expect(added).toBeGreaterThan(3000)
  expect(await call('ZCARD', 'z')).toBe(added)
})

test('a script that allocates without bound is stopped before the heap is full', async () => {
  const scripts = [
    "local s = 'x' while true do s = s .. s end",
    "return ('x'):rep(2 ^ 30)",
    'local t = {} while true do t[#t + 1] = 1 end',
    'local t while true do t = {t} end',
    "local t, s = {}, ('x'):rep(1e6) while true do pcall(function() t[#t + 1] = s .. #t end) end",
    "local t, s = {}, ('x'):rep(1e6) for i = 1, 1000 do t[i] = s end return t",
    "local t, s = {}, ('x'):rep(2e6) for i = 1, 500 do t[i] = s:reverse() end",
    "local s = ('x'):rep(1e5) return s:gsub('.', s)",
  ]
  const program = `
    import { createEngine } from ${JSON.stringify(new URL('../../../dist/engine.js', import.meta.url))}
    const engine = await createEngine({ 'lua-time-limit': 0 })
    const client = engine.client()
    for (const script of ${JSON.stringify([...scripts, 'return 1'])}) {
      gc()
      console.log(await client.eval(script, 0).catch((error) => error.message.split(' script:')[0]))
    }
    await engine.close()`
  const flags = ['--max-old-space-size=64', '--expose-gc', '--input-type=module']
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, '-e', program])
  expect(stdout.trim().split('\n')).toEqual([
    ...scripts.map(() => 'ERR Script killed: not enough memory'),
    '1',
  ])
})
