// Seeded Lua programs. They always end, and take care not to show what differs from run to run: addresses.

const VARIABLES = ['a', 'b', 'c', 'd']
const PATTERN_ITEMS = [
  'a',
  'b',
  '.',
  '%a',
  '%d',
  '%s',
  '%W',
  '[ab]',
  '[^a]',
  '[a-c1]',
  '%b()',
  '%f[%w]',
  '()',
  '(.)',
  '(a*)',
  '%1',
  '(',
  ')',
  '$',
  '^',
  '%',
]
const FUNCTIONS =
  `tonumber type select unpack next rawget rawequal math.floor math.max math.fmod math.modf bit.bxor bit.tohex
  string.len string.sub string.byte string.upper string.reverse string.find table.concat table.remove table.maxn
  cjson.encode cjson.decode cmsgpack.pack`.split(/\s+/)

const PRELUDE = `local log, t, a, b, c, d = {}, {1, 2, 3, x = 4}, 1, 2.5, '3', 'ab'
local function note(...) log[#log + 1] = {select('#', ...), ...} return ... end
local function bump() a = (tonumber(a) or 0) + 1 return a, 7 end
local meta = {__index = function(_, k) return k end, __call = function(_, ...) return ... end}
for _, event in ipairs{'add', 'sub', 'mul', 'div', 'mod', 'unm', 'concat', 'lt'} do meta['__' .. event] = function() return #note(event) end end
local o = setmetatable({}, meta)`

/** `g` is the rig's generator. */
export function programWriter(g) {
  const choose = (...makers) => g.pick(...makers)()
  const gap = () => (g.chance(0.05) ? '\n' : ' ')
  const variable = () => g.pick(...VARIABLES)
  const text = () => `'${g.repeat(0, 7, () => g.pick(...'aab1 ()c')).join('')}'`
  const number = () =>
    choose(
      () => g.int(1, 9),
      () => g.int(1, 9),
      () => g.int(1, 999) / 8,
      () => `${g.int(1, 9999)}e${g.int(-9, 4)}`,
    )
  const key = () =>
    choose(
      () => g.int(1, 12),
      () => g.int(1, 5),
      () => g.int(1, 40) / 4,
      text,
      () => `'${variable()}'`,
    )
  const pattern = () =>
    `'${g.repeat(1, 4, () => g.pick(...PATTERN_ITEMS) + g.pick('', '', '', '*', '+', '-', '?')).join('')}'`
  const list = (depth, least = 0) => g.repeat(least, 3, () => expression(depth)).join(`,${gap()}`)

  function format() {
    const conversion = g.pick(...'dxeEfgGs')
    const flags = g.repeat(0, 2, () => g.pick(...'-+ #0')).join('')
    return `('%${flags}${g.maybe(g.int(1, 12))}${g.maybe(`.${g.int(0, 18)}`)}${conversion}'):format(${number()})`
  }

  function expression(depth) {
    if (depth <= 0)
      return choose(variable, variable, number, number, text, () =>
        g.pick('nil', 'true', 'false', 'o', '...', '#t', `t[${key()}]`),
      )
    const inner = () => expression(depth - g.int(1, 2))
    const binary = (...operators) => `${inner()}${gap()}${g.pick(...operators)}${gap()}${inner()}`
    return choose(
      () => binary('+', '-', '*', '..'),
      () => binary('and', 'or', 'or', '==', '~='),
      () => binary('<', '<=', '>', '>='),
      () => `${inner()} / ${number()}`,
      // With other divisors the last bit depends on whether the processor fuses the multiplication and the subtraction.
      () => `${inner()} % ${g.pick(1, 2, 4, 0.5)}`,
      () => `${g.pick('not ', 'not ', '- ', '#')}${inner()}`,
      () => `(${inner()})`,
      () => `${g.pick('note', 'note', 'o', 'bump')}(${list(depth - 1)})`,
      () => `${g.pick(...FUNCTIONS)}(${list(depth - 1, 1)})`,
      () => `(${text()}):${g.pick('find', 'match')}(${pattern()}${g.maybe(`, ${g.int(-3, 4)}`)})`,
      () => `(${text()}):gsub(${pattern()}, ${g.pick("'<%0>'", "'%1'", 'note', 't')})`,
      format,
      () => `{${g.repeat(0, 5, () => `${g.maybe(`[${key()}] = `)}${inner()}`).join(`,${gap()}`)}}`,
      () =>
        `(function(${variable()}, ...) ${block(depth - 2)} return ${list(depth - 1)} end)(${list(depth - 1)})`,
    )
  }

  function statement(depth) {
    const targets = () => g.repeat(1, 3, () => choose(variable, () => `t[${key()}]`)).join(', ')
    const simple = [
      () => `${targets()} = ${list(2, 1)}`,
      () => `local ${variable()}, ${variable()} = ${list(2, 1)}`,
      () => `note(${list(2)})`,
      () => `t[${key()}] = ${g.pick('nil', number())}`,
      () => `table.insert(t, ${g.maybe(`${g.int(1, 6)}, `)}${number()})`,
    ]
    if (depth <= 0) return choose(...simple)
    const body = () => block(depth - 1)
    const loopBody = () => `${body()} ${g.maybe(`if ${expression(1)} then break end`)}`
    return choose(
      ...simple,
      () =>
        `if ${expression(2)} then ${body()} ${g.maybe(`elseif ${expression(1)} then ${body()}`)} ${g.maybe(`else ${body()}`)} end`,
      () => `for ${variable()} = ${g.int(1, 3)}, ${g.int(1, 4)}, ${g.pick(1, -1, 0.7)} do ${loopBody()} end`,
      () =>
        `for ${variable()}, ${variable()} in ${g.pick('pairs', 'ipairs')}({${list(1)}}) do ${loopBody()} end`,
      () => `do local n = 0 while n < 2 do n = n + 1 ${loopBody()} end end`,
      () => `do local n = 0 repeat n = n + 1 local last = n > 1 ${loopBody()} until last end`,
    )
  }

  function block(depth) {
    return g.repeat(1, 3, () => `${statement(depth)};`).join(gap())
  }

  function program() {
    // Most programs would end at their first mistake, so each part has a pcall of its own.
    const inCoroutine = g.chance(0.25)
    const run = inCoroutine ? 'coroutine.resume(coroutine.create' : 'pcall('
    const parts = g.repeat(
      6,
      12,
      () =>
        `note(${run}(function(...) ${block(g.int(0, 2))} ${inCoroutine ? 'coroutine.yield' : 'return note'}(${list(2)}) end), 5, 'b'))`,
    )
    return [PRELUDE, ...parts, 'return log, t, #t, a, b, c, d'].join('\n')
  }

  return { block, program }
}
