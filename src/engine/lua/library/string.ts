import {
  type Arguments,
  badArgument,
  functionAt,
  int32At,
  integerAt,
  MAX_VALUES,
  stringAt,
} from '../runtime/arguments.js'
import { reserve } from '../runtime/budget.js'
import { fail } from '../runtime/stack.js'
import type { Results, Value } from '../runtime/values.js'
import { format } from './format.js'
import { absolutePosition, find, gmatch, gsub, match } from './patterns.js'

// There is no bytecode to dump. Redis refuses to load a dump, and so does the lexer here.
const BYTECODE_SIGNATURE = '\x1bLuaQ'

function slice(text: string, from: number, to: number): string {
  return text.slice(Math.max(0, absolutePosition(from, text.length) - 1), absolutePosition(to, text.length))
}

function transformBytes(text: string, transform: (bytes: Buffer) => Buffer): string {
  reserve(text.length)
  return transform(Buffer.from(text, 'latin1')).toString('latin1')
}

/** Only ASCII letters change, as in the C locale. */
function changeCase(text: string, firstLetter: 'a' | 'A'): string {
  if (!/[\x80-\xff]/.test(text)) {
    reserve(text.length)
    return firstLetter === 'a' ? text.toUpperCase() : text.toLowerCase()
  }
  const first = firstLetter.charCodeAt(0)
  return transformBytes(text, (bytes) => {
    bytes.forEach((byte, at) => (bytes[at] = byte >= first && byte < first + 26 ? byte ^ 32 : byte))
    return bytes
  })
}

function byte(...args: Arguments): Results {
  const text = stringAt(args, 0)
  const from = absolutePosition(integerAt(args, 1, 1), text.length)
  const part = slice(text, from, integerAt(args, 2, from))
  if (part.length + args.length > MAX_VALUES) fail('stack overflow (string slice too long)')
  return part.length === 1 ? part.charCodeAt(0) : Array.from(part, (character) => character.charCodeAt(0))
}

function char(...args: Arguments): string {
  const bytes = args.map((_, at) => {
    const code = int32At(args, at)
    return (code & 255) === code ? code : badArgument(at, 'invalid value')
  })
  return String.fromCharCode(...bytes)
}

function rep(...args: Arguments): string {
  const text = stringAt(args, 0)
  const count = Math.max(0, int32At(args, 1))
  reserve(text.length * count)
  // `repeat` alone would put off the copying to some later moment, when nothing checks that there is room.
  return count === 0 ? '' : [text.repeat(count - 1), text].join('')
}

export const stringLibrary: Record<string, Value> = {
  ...{ byte, char, find, format, gmatch, gsub, match, rep },
  gfind: gmatch,
  dump: (...args) => functionAt(args, 0) && BYTECODE_SIGNATURE,
  len: (...args) => stringAt(args, 0).length,
  lower: (...args) => changeCase(stringAt(args, 0), 'A'),
  upper: (...args) => changeCase(stringAt(args, 0), 'a'),
  reverse: (...args) => transformBytes(stringAt(args, 0), (bytes) => bytes.reverse()),
  sub: (...args) => slice(stringAt(args, 0), integerAt(args, 1), integerAt(args, 2, -1)),
}
