import { fail } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { asString, untilZeroByte, type Value } from '../runtime/values.js'
import { baseFunctions } from './base.js'
import { bitLibrary } from './bit.js'
import { cjsonLibrary } from './cjson.js'
import { cmsgpackLibrary } from './cmsgpack.js'
import { coroutineLibrary } from './coroutine.js'
import { loadFunctions } from './load.js'
import { mathLibrary } from './math.js'
import { stringLibrary } from './string.js'
import { structLibrary } from './struct.js'
import { tableLibrary } from './table.js'

export function readOnly(members: Record<string, Value>, table = new LuaTable()): LuaTable {
  for (const name in members) table.set(name, members[name])
  table.isReadOnly = true
  return table
}

function refuseUnknownGlobal(...args: Value[]): never {
  if (args.length !== 2) fail('Wrong number of arguments to luaProtectedTableError')
  const name =
    asString(args[1]) ?? fail('Second argument to luaProtectedTableError must be a string or number')
  fail(`Script attempted to access nonexistent global variable '${untilZeroByte(name)}'`)
}

/** A read-only table in which reading a name that is absent is an error. */
export function strict(members: Record<string, Value>, table = new LuaTable()): LuaTable {
  table.metatable = readOnly({ __index: refuseUnknownGlobal })
  return readOnly(members, table)
}

/** All that a script can reach. It is read-only throughout, so no script can leave anything for the next. */
export function createGlobals(
  redis: Record<string, Value>,
  variables: Record<string, Value>,
): {
  globals: LuaTable
  stringMetatable: LuaTable
} {
  const globals = new LuaTable()
  const string = readOnly(stringLibrary)
  const members = {
    ...baseFunctions,
    ...loadFunctions(globals),
    _G: globals,
    ...variables,
    string,
    bit: readOnly(bitLibrary),
    cjson: readOnly(cjsonLibrary()),
    cmsgpack: readOnly(cmsgpackLibrary),
    coroutine: readOnly(coroutineLibrary),
    math: readOnly(mathLibrary()),
    redis: readOnly(redis),
    struct: readOnly(structLibrary),
    table: readOnly(tableLibrary),
  }
  return { globals: strict(members, globals), stringMetatable: readOnly({ __index: string }) }
}
