import type { ArithmeticEvent } from '../runtime/operators.js'
import { type Operand, type Output, truthOf } from './output.js'

// Numbers are handled in place, and anything else by the runtime.

type Code = readonly [code: string, type?: string]

const ARITHMETIC: Record<string, [ArithmeticEvent, (a: string, b: string) => string]> = {
  '+': ['__add', (a, b) => `${a}+${b}`],
  '-': ['__sub', (a, b) => `${a}-${b}`],
  '*': ['__mul', (a, b) => `${a}*${b}`],
  '/': ['__div', (a, b) => `${a}/${b}`],
  '%': ['__mod', (a, b) => `${a}-floor(${a}/${b})*${b}`],
  '^': ['__pow', (a, b) => `power(${a},${b})`],
}
const PRIMITIVE_TYPES = new Set<string | undefined>(['undefined', 'boolean', 'number', 'string'])

function forNumbers(operands: Operand[], fast: string, slow: () => string): Code {
  const checks = operands
    .filter(({ type }) => type !== 'number')
    .map(({ code }) => `typeof ${code}==="number"`)
  return checks.length === 0 ? [fast, 'number'] : [`${checks.join('&&')}?${fast}:${slow()}`]
}

export function unaryCode(out: Output, operator: string, operand: Operand, line: number): Code {
  const { code } = operand
  const site = () => out.site(line, operand.origin)
  if (operator === 'not') return [`!${truthOf(operand)}`, 'boolean']
  if (operator === '#') return [`length(${code},${site()})`, 'number']
  return forNumbers([operand], `-${code}`, () => `arithmetic("__unm",${code},${code},${site()})`)
}

/** Any binary operator but `and` and `or`. */
export function binaryCode(out: Output, operator: string, left: Operand, right: Operand, line: number): Code {
  const [a, b] = [left.code, right.code]
  const site = () => out.site(line, left.origin, right.origin)
  const arithmetic = ARITHMETIC[operator]
  if (arithmetic) {
    const [event, fast] = arithmetic
    return forNumbers([left, right], fast(a, b), () => `arithmetic("${event}",${a},${b},${site()})`)
  }
  if (operator === '..') return [`concatenate(${a},${b},${site()})`]
  if (operator === '==' || operator === '~=') {
    const isPlain = PRIMITIVE_TYPES.has(left.type) || PRIMITIVE_TYPES.has(right.type)
    const test = isPlain ? `${a}===${b}` : `equals(${a},${b},${site()})`
    return [operator === '==' ? test : `!(${test})`, 'boolean']
  }
  const [lesser, greater] = operator.startsWith('<') ? [a, b] : [b, a]
  const [symbol, helper] = operator.endsWith('=') ? ['<=', 'lessOrEqual'] : ['<', 'lessThan']
  const slow = () => `${helper}(${lesser},${greater},${site()})`
  return [forNumbers([left, right], lesser + symbol + greater, slow)[0], 'boolean']
}
