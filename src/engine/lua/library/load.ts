import { compile } from '../compiler/compile.js'
import { LuaSyntaxError } from '../compiler/lexer.js'
import { functionAt, stringAt } from '../runtime/arguments.js'
import { first, protectedCall } from '../runtime/calls.js'
import { LuaError, position } from '../runtime/stack.js'
import type { LuaTable } from '../runtime/table.js'
import { TextBuilder } from '../runtime/text-builder.js'
import { asString, type Results, untilZeroByte, type Value } from '../runtime/values.js'

export function loadFunctions(globals: LuaTable): Record<string, Value> {
  function loadChunk(source: string, name: string): Results {
    try {
      return compile(source, globals, untilZeroByte(name)).main
    } catch (thrown) {
      if (thrown instanceof LuaSyntaxError) return [undefined, thrown.message]
      throw thrown
    }
  }

  return {
    loadstring: (...args) => loadChunk(stringAt(args, 0), stringAt(args, 1, stringAt(args, 0))),
    load(...args) {
      const name = stringAt(args, 1, '=(load)')
      const reader = functionAt(args, 0)
      const source = new TextBuilder()
      for (;;) {
        const outcome = protectedCall(reader, [])
        if (outcome instanceof LuaError) return [undefined, outcome.value]
        const piece = first(outcome)
        if (piece === undefined || piece === '') return loadChunk(source.finish(), name)
        const text = asString(piece)
        if (text === undefined) return [undefined, `${position(1)}reader function must return a string`]
        source.add(text)
      }
    },
  }
}
