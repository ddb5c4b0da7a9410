import { type Arguments, badArgument, int32At, numberAt } from '../runtime/arguments.js'
import { isNegative, scaleByPowerOfTwo } from '../runtime/numbers.js'
import { power } from '../runtime/power.js'
import { fail } from '../runtime/stack.js'
import { type LuaFunction, NO_RESULTS, type Results, type Value } from '../runtime/values.js'

const RADIANS_PER_DEGREE = Math.PI / 180
const AS_IN_JAVASCRIPT = [
  'abs',
  'acos',
  'asin',
  'atan',
  'cos',
  'cosh',
  'exp',
  'log',
  'log10',
  'sin',
  'sinh',
  'sqrt',
  'tan',
  'tanh',
] as const

function ofTwo(compute: (a: number, b: number) => number): LuaFunction {
  return (...args) => compute(numberAt(args, 0), numberAt(args, 1))
}

function frexp(...args: Arguments): Results {
  const value = numberAt(args, 0)
  if (value === 0 || !Number.isFinite(value)) return [value, 0]
  let exponent = Math.floor(Math.log2(Math.abs(value)))
  while (Math.abs(scaleByPowerOfTwo(value, -exponent)) >= 1) exponent++
  return [scaleByPowerOfTwo(value, -exponent), exponent]
}

function modf(...args: Arguments): Results {
  const value = numberAt(args, 0)
  const whole = Math.trunc(value)
  return [whole, whole !== value ? value - whole : isNegative(value) ? -0 : 0]
}

/** POSIX's `lrand48`, which Redis uses so that a seed gives the same numbers on every platform. */
function randomFunctions(): Record<string, Value> {
  const LARGEST = 2 ** 31 - 1
  const WORD = 2 ** 24
  // The 48 bits of the state and of the multiplier are in two halves, so that each product is exact.
  const [MULTIPLIER_HIGH, MULTIPLIER_LOW, INCREMENT] = [0x5de, 0xece66d, 0xb]
  let high = 0x1234ab
  let low = 0xcd330e

  function fraction(): number {
    const product = low * MULTIPLIER_LOW + INCREMENT
    high = (high * MULTIPLIER_LOW + low * MULTIPLIER_HIGH + Math.floor(product / WORD)) % WORD
    low = product % WORD
    return ((high * 128 + (low >> 17)) % LARGEST) / LARGEST
  }

  return {
    random(...args) {
      const drawn = fraction()
      if (args.length === 0) return drawn
      if (args.length > 2) fail('wrong number of arguments')
      const least = args.length === 2 ? int32At(args, 0) : 1
      const most = int32At(args, args.length - 1)
      if (least > most) badArgument(args.length - 1, 'interval is empty')
      return Math.floor(drawn * ((most - least + 1) | 0)) + least
    },
    randomseed(...args) {
      const seed = int32At(args, 0)
      high = seed >>> 8
      low = ((seed & 0xff) << 16) | 0x330e
      return NO_RESULTS
    },
  }
}

export function mathLibrary(): Record<string, Value> {
  const fmod = ofTwo((a, b) => a % b)
  return {
    ...Object.fromEntries(
      AS_IN_JAVASCRIPT.map((name) => [name, (...args: Arguments) => Math[name](numberAt(args, 0))]),
    ),
    ...randomFunctions(),
    ...{ fmod, frexp, modf },
    mod: fmod,
    huge: Infinity,
    pi: Math.PI,
    atan2: ofTwo(Math.atan2),
    pow: ofTwo(power),
    ceil: (...args) => Math.ceil(numberAt(args, 0)),
    floor: (...args) => Math.floor(numberAt(args, 0)),
    deg: (...args) => numberAt(args, 0) / RADIANS_PER_DEGREE,
    rad: (...args) => numberAt(args, 0) * RADIANS_PER_DEGREE,
    ldexp: (...args) => scaleByPowerOfTwo(numberAt(args, 0), int32At(args, 1)),
    // Not `Math.max`, which treats NaN and -0 differently.
    max(...args) {
      let most = numberAt(args, 0)
      for (let at = 1; at < args.length; at++) if (numberAt(args, at) > most) most = numberAt(args, at)
      return most
    },
    min(...args) {
      let least = numberAt(args, 0)
      for (let at = 1; at < args.length; at++) if (numberAt(args, at) < least) least = numberAt(args, at)
      return least
    },
  }
}
