import { type Arguments, badArgument, int32At, optionAt, stringAt } from '../runtime/arguments.js'
import { LuaTable } from '../runtime/table.js'
import { JSON_NULL, type LuaFunction, type Value } from '../runtime/values.js'
import { decodeJson } from './json-decoder.js'
import { encodeJson } from './json-encoder.js'

const INT_MAX = 2 ** 31 - 1

/** Reads a new value for a setting from an argument, if there is one, and gives the value in force. */
type Option = (args: Arguments, at: number) => Value

/** Each instance has settings of its own, which last from one script to the next. */
export function cjsonLibrary(): Record<string, Value> {
  const encoding = {
    maxDepth: 1000,
    precision: 14,
    sparseRatio: 2,
    sparseSafe: 10,
    convertsSparse: false,
    invalidNumbers: false as boolean | 'null',
    keepsBuffer: true,
  }
  const decoding = { maxDepth: 1000, invalidNumbers: true }
  return {
    _NAME: 'cjson',
    _VERSION: '2.1.0',
    null: JSON_NULL,
    new: () => LuaTable.of(cjsonLibrary()),
    encode: (...args) => encodeJson(onlyArgument(args)[0], encoding),
    decode: (...args) => decodeJson(stringAt(onlyArgument(args), 0), decoding),
    encode_max_depth: configure(integer(encoding, 'maxDepth', 1)),
    decode_max_depth: configure(integer(decoding, 'maxDepth', 1)),
    encode_number_precision: configure(integer(encoding, 'precision', 1, 14)),
    encode_keep_buffer: configure(choice(encoding, 'keepsBuffer')),
    encode_invalid_numbers: configure(choice(encoding, 'invalidNumbers', 'null')),
    decode_invalid_numbers: configure(choice(decoding, 'invalidNumbers')),
    encode_sparse_array: configure(
      choice(encoding, 'convertsSparse'),
      integer(encoding, 'sparseRatio', 0),
      integer(encoding, 'sparseSafe', 0),
    ),
  }
}

function onlyArgument(args: Arguments): Arguments {
  return args.length === 1 ? args : badArgument(0, 'expected 1 argument')
}

function configure(...options: Option[]): LuaFunction {
  return (...args) => {
    if (args.length > options.length) badArgument(options.length, 'found too many arguments')
    return options.map((option, at) => option(args, at))
  }
}

function integer<Name extends string>(
  settings: Record<NoInfer<Name>, number>,
  name: Name,
  min: number,
  max = INT_MAX,
): Option {
  return (args, at) => {
    const value = int32At(args, at, settings[name])
    if (value < min || value > max) badArgument(0, `expected integer between ${min} and ${max}`)
    return (settings[name] = value)
  }
}

function choice<Name extends string>(
  settings: Record<NoInfer<Name>, boolean | string>,
  name: Name,
  ...others: string[]
): Option {
  return (args, at) => {
    const given = args[at]
    if (given === undefined) return settings[name]
    if (typeof given === 'boolean') return (settings[name] = given)
    const word = optionAt(args, at, ['off', 'on', ...others])
    return (settings[name] = others.includes(word) ? word : word === 'on')
  }
}
