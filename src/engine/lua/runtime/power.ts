// V8's `**` is off by one bit for about one input in ten, even `10 ** -5`, where the C library's is not.
// Whole exponents, which are what scripts use, are worked out here with twice a double's precision.

/** The exact sum of two doubles, of which the second is too small to change the first. */
type Wide = readonly [high: number, low: number]

const SPLITTER = 2 ** 27 + 1
// Beyond these the halves of a product would overflow or lose bits.
const [SMALLEST, LARGEST] = [1e-280, 1e280]

/** Dekker's multiplication. */
function multiply([a, aLow]: Wide, [b, bLow]: Wide): Wide {
  const aTop = a * SPLITTER - (a * SPLITTER - a)
  const bTop = b * SPLITTER - (b * SPLITTER - b)
  const product = a * b
  const lost = aTop * bTop - product + aTop * (b - bTop) + (a - aTop) * bTop + (a - aTop) * (b - bTop)
  const rest = lost + (a * bLow + aLow * b)
  return [product + rest, rest - (product + rest - product)]
}

/** C's `pow`. */
export function power(base: number, exponent: number): number {
  if (base === 1 || (base === -1 && Math.abs(exponent) === Infinity)) return 1
  const estimate = base ** exponent
  const isInRange = Math.abs(estimate) > SMALLEST && Math.abs(estimate) < LARGEST
  if (base === 2 || (exponent | 0) !== exponent || !isInRange) return estimate

  let result: Wide = [1, 0]
  let square: Wide = [base, 0]
  for (let bits = Math.abs(exponent); bits > 0; bits >>>= 1) {
    if (bits & 1) result = multiply(result, square)
    square = multiply(square, square)
  }
  if (exponent >= 0) return result[0]
  // One step of Newton's method for the reciprocal.
  const [one, excess] = multiply(result, [1 / result[0], 0])
  return 1 / result[0] + (1 - one - excess) / result[0]
}
