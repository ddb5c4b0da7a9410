import { randomBelow, seededRandom } from '../../../src/base/random.js'

// prettier-ignore
const ODD_INTEGERS = [
  '2147483647', '2147483648', '-2147483649', '4294967296', '9007199254740993', '-9007199254740993',
  '9223372036854775807', '9223372036854775806', '-9223372036854775807', '-9223372036854775808',
  '9223372036854775808', '-9223372036854775809', '', ' 1', '1 ', '+1', '01', '-0', '1.0', '1e2', '0x10', 'x',
]
// prettier-ignore
const ODD_FLOATS = [
  'inf', '+inf', '-inf', 'Infinity', 'nan', '-0', '1e308', '-1e308', '1e309', '1e-320', '1e-400', '1e17', '1e21',
  '0.1', '.5', '5.', '+3', '1E3', '0x1p4', '0x.8', '4503599627370497', '9007199254740993', '', ' 1', '1 ', '1e', 'x',
]
const ODD_STRINGS = ['', ' ', '\0', 'a\0b', '\r\n', '\xff\xfe', '*', '-1', '007', 'x'.repeat(70)]

/** Seeded choices for writing commands. Nested arrays in a command are flattened, so `[]` leaves a part out. */
export class Generator {
  #random

  constructor(seed) {
    this.#random = seededRandom(seed)
  }

  /** A whole number from `least` to `most`, both included. */
  int = (least, most) => least + randomBelow(this.#random, most - least + 1)
  chance = (probability) => this.#random.fraction() < probability
  pick = (...choices) => choices[this.int(0, choices.length - 1)]
  /** The given words, or none. */
  maybe = (...words) => (this.chance(0.5) ? words : [])
  rarely = (...words) => (this.chance(0.12) ? words : [])
  repeat = (least, most, make) => Array.from({ length: this.int(least, most) }, (_, i) => make(i))
  shuffle = (...items) => items.map(() => null).map(() => items.splice(this.int(0, items.length - 1), 1)[0])

  /** One of a few keys, so that commands meet. */
  key = () => `k${this.int(0, 3)}`
  /** Mostly a small integer; else one at a limit, or something that only looks like one. */
  integer = (least = -6, most = 6) => (this.chance(0.07) ? this.pick(...ODD_INTEGERS) : this.int(least, most))
  float = () => (this.chance(0.15) ? this.pick(...ODD_FLOATS) : this.int(-12, 12) / this.pick(1, 1, 2, 10))
  /** Mostly one of a few short strings; else an empty, binary or long one. */
  string = () => (this.chance(0.06) ? this.pick(...ODD_STRINGS) : this.pick(...'abcdefgh123', 'ab', '10'))

  /** The arguments with one mistake of the kind that people make. The command's name stays. */
  spoil(args: string[]) {
    const at = this.int(1, Math.max(1, args.length - 1))
    const other = args[this.int(0, args.length - 1)]
    const word = String(this.pick(other, other, 'junk', '', '-1', '0'))
    return this.pick(
      () => args.toSpliced(at, 1),
      () => args.slice(0, at),
      () => args.toSpliced(at, 0, word),
      () => args.toSpliced(at, 1, word),
      () => [...args, word],
      () => [...args, ...args.slice(Math.max(1, args.length - 2))],
      () => args.map((arg) => (/^[A-Z]+$/.test(arg) ? arg.toLowerCase() : arg)),
    )()
  }
}
