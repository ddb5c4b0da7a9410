import { type Arguments, numberAt } from '../runtime/arguments.js'
import type { LuaFunction, Value } from '../runtime/values.js'

// LuaBitOp adds this and takes the low word of the sum, which rounds to even and wraps to 32 bits.
const ROUNDING_BIAS = 2 ** 52 + 2 ** 51
const scratch = new DataView(new ArrayBuffer(8))

function bitsAt(args: Arguments, at: number): number {
  scratch.setFloat64(0, numberAt(args, at) + ROUNDING_BIAS)
  return scratch.getInt32(4)
}

function folding(combine: (a: number, b: number) => number): LuaFunction {
  return (...args) => {
    let bits = bitsAt(args, 0)
    for (let at = args.length - 1; at > 0; at--) bits = combine(bits, bitsAt(args, at))
    return bits
  }
}

function shifting(shift: (bits: number, count: number) => number): LuaFunction {
  return (...args) => shift(bitsAt(args, 0), bitsAt(args, 1)) | 0
}

export const bitLibrary: Record<string, Value> = {
  tobit: (...args) => bitsAt(args, 0),
  bnot: (...args) => ~bitsAt(args, 0),
  band: folding((a, b) => a & b),
  bor: folding((a, b) => a | b),
  bxor: folding((a, b) => a ^ b),
  lshift: shifting((bits, count) => bits << count),
  rshift: shifting((bits, count) => bits >>> count),
  arshift: shifting((bits, count) => bits >> count),
  rol: shifting((bits, count) => (bits << count) | (bits >>> -count)),
  ror: shifting((bits, count) => (bits >>> count) | (bits << -count)),
  bswap(...args) {
    scratch.setInt32(0, bitsAt(args, 0))
    return scratch.getInt32(0, true)
  },
  tohex(...args) {
    const digits = (bitsAt(args, 0) >>> 0).toString(16).padStart(8, '0')
    const count = args.length > 1 ? bitsAt(args, 1) : 8
    return (count < 0 ? digits.toUpperCase() : digits).slice(Math.max(0, 8 - Math.abs(count)))
  },
}
