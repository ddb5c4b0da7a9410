import { raise } from '../lua/redis/library.js'
import { FLAGS, type ScriptFlags } from '../lua/redis/shebang.js'
import type { Arguments } from '../lua/runtime/arguments.js'
import { spend } from '../lua/runtime/budget.js'
import { LuaTable } from '../lua/runtime/table.js'
import { asString, type LuaFunction, untilZeroByte, type Value } from '../lua/runtime/values.js'
import type { RegisteredFunction } from './libraries.js'
import { BAD_NAME, NAME } from './metadata.js'

const CALLEE = 'redis.register_function'

/** Reads the arguments of `redis.register_function`: a name and a callback, or a table of named ones. */
export function readRegistration(args: Arguments): RegisteredFunction {
  if (args.length < 1 || args.length > 2) raise(`wrong number of arguments to ${CALLEE}`)
  const registered = args.length === 1 ? readNamed(args[0]) : readPositional(args[0], args[1])
  return NAME.test(registered.name) ? registered : raise(BAD_NAME)
}

function readPositional(first: Value, callback: Value): RegisteredFunction {
  const name = asString(first) ?? raise(`first argument to ${CALLEE} must be a string`)
  if (typeof callback !== 'function') raise(`second argument to ${CALLEE} must be a function`)
  return { name, description: undefined, flags: new Set(), callback }
}

function readNamed(table: Value): RegisteredFunction {
  if (!(table instanceof LuaTable)) {
    raise(
      `calling ${CALLEE} with a single argument is only applicable to Lua table (representing named arguments).`,
    )
  }
  let name: string | undefined
  let description: string | undefined
  let callback: LuaFunction | undefined
  let flags: ScriptFlags = new Set()
  for (const [key, value] of table.entries()) {
    const field = keywordOf(key) ?? raise(`named argument key given to ${CALLEE} is not a string`)
    const mustBe = (type: string) => raise(`${field} argument given to ${CALLEE} must be a ${type}`)
    if (field === 'function_name') name = asString(value) ?? mustBe('string')
    else if (field === 'description') description = asString(value) ?? mustBe('string')
    else if (field === 'callback') callback = typeof value === 'function' ? value : mustBe('function')
    else if (field === 'flags') flags = readFlags(value)
    else raise(`unknown argument given to ${CALLEE}`)
  }
  if (name === undefined) raise(`${CALLEE} must get a function name argument`)
  if (callback === undefined) raise(`${CALLEE} must get a callback argument`)
  return { name, description, flags, callback }
}

function readFlags(list: Value): ScriptFlags {
  if (!(list instanceof LuaTable))
    raise(`flags argument to ${CALLEE} must be a table representing function flags`)
  const flags = new Set<(typeof FLAGS)[number]>()
  for (let at = 1; list.get(at) !== undefined; at++, spend(1)) {
    const word = keywordOf(list.get(at))
    flags.add(FLAGS.find((flag) => flag === word) ?? raise('unknown flag given'))
  }
  return flags
}

function keywordOf(value: Value): string | undefined {
  const text = asString(value)
  return text && untilZeroByte(text).toLowerCase()
}
