import { expect, test } from 'vitest'
import { startScripting } from './run.js'

const JAVASCRIPT_NAMES =
  `__proto__ constructor prototype toString valueOf hasOwnProperty length call apply steps array hash
  metatable isReadOnly this arguments eval globalThis process require undefined NaN Infinity null new var let yield await
  K runtime stack budget depth varargs first index t0 v0 done0`.split(/\s+/)

const HOSTILE_TEXTS = [
  '"+(globalThis.escaped=1)+"',
  "'+(globalThis.escaped=1)+'",
  '`${globalThis.escaped=1}`',
  '\\"+(globalThis.escaped=1)//',
  '*/globalThis.escaped=1/*',
  '\n});globalThis.escaped=1;(function(){',
  '\xe2\x80\xa8globalThis.escaped=1',
  '\\u0022$&\0\x7f\xff',
]

const quoted = (text) =>
  `"${[...text].map((byte) => `\\${String(byte.charCodeAt(0)).padStart(3, '0')}`).join('')}"`

test("JavaScript's names are ordinary names, fields and keys", async () => {
  const { run } = await startScripting()
  for (const name of JAVASCRIPT_NAMES) {
    const script = `
      local t, json = {}, cjson.decode('{"${name}": 3}')
      assert(t.${name} == nil and ('').${name} == nil and KEYS.${name} == nil and math.${name} == nil)
      for _, value in ipairs{tostring, function() end, cjson.null, 1, true} do
        assert(not pcall(function() return value.${name} end))
        assert(not pcall(function() value.${name} = 1 end))
      end
      local ${name} = 1
      function t:${name}() return ${name} + 1 end
      return {${name}, t:${name}(), json.${name}, cmsgpack.unpack(cmsgpack.pack(json)).${name}}`
    expect(await run(script), name).toEqual([1, 2, 3, 3])
    expect((await run(`return ${name}`)).message).toContain(`nonexistent global variable '${name}'`)
  }
})

test('no text of a script is run as JavaScript', async () => {
  const { run } = await startScripting()
  for (const text of HOSTILE_TEXTS) {
    const literal = quoted(text)
    expect(await run(`return ${literal}`)).toBe(text)
    expect(await run(`--[==[${text}]==] return [==[ ${text}]==]`)).toBe(` ${text}`)
    expect(await run(`return ({[${literal}] = 1})[ARGV[1]]`, text)).toBe(1)
    expect(await run(`return loadstring('return 1', ${literal})()`)).toBe(1)
    expect((await run(`local t = {} t[${literal}]()`)).message).toContain('attempt to call field')
  }
  expect(globalThis.escaped).toBeUndefined()
})

test('every library function, given any arguments, gives only Lua values and Lua errors', async () => {
  const { run } = await startScripting({ 'lua-time-limit': 0 })
  const calls = await run(`
    local types = {['nil'] = 1, boolean = 1, number = 1, string = 1, table = 1, ['function'] = 1, userdata = 1}
    local function check(...)
      for i = 1, select('#', ...) do
        local value = select(i, ...)
        assert(types[type(value)] or type(value) == 'thread' and coroutine.status(value))
      end
    end
    local function samples() return {-1, 0 / 0, '__proto__', {}, function() end, cjson.null} end
    local calls = 0
    for _, library in ipairs{_G, string, table, math, bit, cjson.new(), cmsgpack, struct, coroutine, redis} do
      for _, member in pairs(library) do
        for a = 1, type(member) == 'function' and 7 or 0 do
          for b = 1, 7 do
            check(pcall(member, samples()[a], samples()[b]))
            calls = calls + 1
          end
        end
      end
    end
    return calls`)
  expect(calls).toBeGreaterThan(100 * 49)
})

test('all that a script can reach is read-only, but for its own KEYS and ARGV', async () => {
  const { run } = await startScripting()
  const writable = await run(`
    local seen, writable = {}, {}
    local function visit(name, value)
      if type(value) ~= 'table' or seen[value] then return end
      seen[value] = true
      for key, member in pairs(value) do visit(key, member) end
      visit(name .. ' metatable', getmetatable(value))
      if pcall(rawset, value, 'left', 1) or pcall(setmetatable, value, nil) then writable[#writable + 1] = name end
    end
    visit('_G', _G)
    visit('string metatable', getmetatable(''))
    table.sort(writable)
    return writable`)
  expect(writable).toEqual(['ARGV', 'KEYS'])
  expect(await run('return KEYS.left or ARGV.left')).toBe(null)
})
