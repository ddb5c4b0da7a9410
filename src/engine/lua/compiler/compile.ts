import { runInThisContext } from 'node:vm'
import { budget, refuel, reserve } from '../runtime/budget.js'
import { all, callable, first, pend, settle } from '../runtime/calls.js'
import { suspendable } from '../runtime/coroutine.js'
import { nils } from '../runtime/hash-part.js'
import { Iteration } from '../runtime/iteration.js'
import * as operators from '../runtime/operators.js'
import { power } from '../runtime/power.js'
import { enter, stack } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { isMany, type LuaFunction, NO_RESULTS, type Value } from '../runtime/values.js'
import { Output } from './output.js'
import { parse } from './parser.js'
import { StatementWriter } from './statement-writer.js'

/** All that generated code can name, besides its own variables and constants. */
const RUNTIME = {
  ...operators,
  ...{ all, callable, first, isMany, NO_RESULTS, pend, settle, suspendable },
  ...{ budget, enter, Iteration, LuaTable, nils, refuel, stack },
  floor: Math.floor,
  power,
  legacyArg(values: Value[]) {
    const table = new LuaTable([...values], 1)
    table.set('n', values.length)
    return table
  },
}

const SCRIPT_NAME = '@user_script'
// Without one of these a script cannot get hold of `coroutine`, and is spared the cost of being suspendable.
const WAYS_TO_COROUTINES = ['coroutine', '_G', 'load', 'loadstring']
const BYTES_TO_COMPILE_A_LINE = 256
/** The joined code, and V8's own copies of the literals in it. */
const COPIES_OF_CODE = 3
const LABEL_LENGTH = { atRunTime: 60, inSyntaxErrors: 80 }

/** How messages show a chunk's name, within a buffer of `size` bytes. */
function labelOf(name: string, size: number): string {
  if (name.startsWith('=')) return name.slice(1, size)
  if (name.startsWith('@')) return name.length - 1 > size - 8 ? `...${name.slice(8 - size)}` : name.slice(1)
  const shown = name.slice(0, size - 17).replace(/[\r\n][^]*/, '')
  return `[string "${shown}${shown === name ? '' : '...'}"]`
}

export interface Compiled {
  readonly main: LuaFunction
  /** Of the JavaScript that it became. */
  readonly codeLength: number
}

/**
 * Compiles a script, or a chunk that a script loads under `loadedAs`. `globals` must be read-only already.
 * Throws a `LuaSyntaxError`.
 */
export function compile(
  source: string,
  globals: LuaTable,
  loadedAs?: string,
  scriptName = SCRIPT_NAME,
): Compiled {
  const name = loadedAs ?? scriptName
  const { main, globalsUsed } = parse(source, labelOf(name, LABEL_LENGTH.inSyntaxErrors))
  const isSuspendable = loadedAs !== undefined || WAYS_TO_COROUTINES.some((global) => globalsUsed.has(global))
  const out = new Output(
    { source: name, label: labelOf(name, LABEL_LENGTH.atRunTime) },
    globals,
    isSuspendable,
  )
  out.emit(`"use strict";const {${Object.keys(RUNTIME).join(',')}}=runtime;`)
  out.withOwnTemporaries(() => out.emit(`return ${new StatementWriter(out).closure(main).code};`))
  reserve(out.lines.length * BYTES_TO_COMPILE_A_LINE + out.length * COPIES_OF_CODE)
  const code = out.lines.join('\n')
  // As a script, since V8 caches those by their text: each test's new engine meets the same Lua.
  const link: unknown = runInThisContext(`(function(runtime,K){${code}})`, { filename: 'lua-script' })
  const linked = (link as (runtime: object, constants: unknown[]) => LuaFunction)(RUNTIME, out.constants)
  return { main: linked, codeLength: code.length }
}
