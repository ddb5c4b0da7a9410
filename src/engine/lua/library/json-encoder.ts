import { formatNumber } from '../runtime/numbers.js'
import { fail } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { escapeTable, TextBuilder } from '../runtime/text-builder.js'
import { JSON_NULL, typeName, type Value } from '../runtime/values.js'

export interface JsonEncoding {
  readonly maxDepth: number
  readonly precision: number
  /** An array is too sparse if its length passes `sparseSafe` and also this many times its count of values. */
  readonly sparseRatio: number
  readonly sparseSafe: number
  readonly convertsSparse: boolean
  readonly invalidNumbers: boolean | 'null'
}

const ESCAPES = escapeTable((character) => {
  if (character === '/') return '\\/'
  if (character === '\x7f') return '\\u007f'
  const escaped = JSON.stringify(character).slice(1, -1)
  return escaped === character ? undefined : escaped
})

function refuse(value: Value, reason: string): never {
  fail(`Cannot serialise ${typeName(value)}: ${reason}`)
}

export function encodeJson(root: Value, settings: JsonEncoding): string {
  const json = new TextBuilder()

  function spellNumber(value: number): string {
    if (Number.isFinite(value) || settings.invalidNumbers === true)
      return formatNumber(value, settings.precision)
    return settings.invalidNumbers || refuse(value, 'must not be NaN or Inf')
  }

  /** 0 if the table is to be an object. */
  function arrayLength(table: LuaTable): number {
    let length = 0
    let count = 0
    for (const [key] of table.entries()) {
      if (typeof key !== 'number' || !Number.isInteger(key) || key < 1) return 0
      length = Math.max(length, key)
      count++
    }
    const { sparseRatio, sparseSafe, convertsSparse } = settings
    if (sparseRatio === 0 || length <= count * sparseRatio || length <= sparseSafe) return length
    return convertsSparse ? 0 : refuse(table, 'excessively sparse array')
  }

  function addTable(table: LuaTable, depth: number): void {
    if (depth > settings.maxDepth) fail(`Cannot serialise, excessive nesting (${depth})`)
    const length = arrayLength(table)
    if (length > 0) {
      for (let key = 1; key <= length; key++) {
        json.add(key === 1 ? '[' : ',')
        add(table.get(key), depth)
      }
      return json.add(']')
    }
    let separator = '{'
    for (const [key, value] of table.entries()) {
      if (typeof key !== 'number' && typeof key !== 'string')
        refuse(key, 'table key must be a number or string')
      json.add(separator)
      add(typeof key === 'number' ? spellNumber(key) : key, depth)
      json.add(':')
      add(value, depth)
      separator = ','
    }
    json.add(separator === '{' ? '{}' : '}')
  }

  function add(value: Value, depth: number): void {
    if (typeof value === 'string') {
      json.add('"')
      json.addEscaped(value, ESCAPES)
      json.add('"')
    } else if (typeof value === 'number') json.add(spellNumber(value))
    else if (typeof value === 'boolean') json.add(String(value))
    else if (value instanceof LuaTable) addTable(value, depth + 1)
    else json.add(value === undefined || value === JSON_NULL ? 'null' : refuse(value, 'type not supported'))
  }

  add(root, 0)
  return json.finish()
}
