import { ReplyError } from '../../resp/reply.js'
import { LuaTable } from '../runtime/table.js'
import { asString, isTruthy, untilZeroByte } from '../runtime/values.js'

// In Lua an error reply is a table with an `err` field.

const ALREADY_COUNTED = 'ignore_error_stats_update'

export function trimLineBreaks(text: string): string {
  let [start, end] = [0, text.length]
  while (start < end && '\r\n'.includes(text.charAt(start))) start++
  while (start < end && '\r\n'.includes(text.charAt(end - 1))) end--
  return text.slice(start, end)
}

/** The first word of `message` is its code. A lone word gets the code `ERR`. */
export function errorTable(message: string): LuaTable {
  const text = untilZeroByte(message)
  const space = text.indexOf(' ')
  return LuaTable.of({
    err: `${space < 0 ? 'ERR' : text.slice(0, space)} ${trimLineBreaks(text.slice(space + 1))}`,
  })
}

/** For the error of a command, which INFO errorstats has counted already. */
export function countedErrorTable({ message }: ReplyError): LuaTable {
  const table = errorTable(message)
  table.set(ALREADY_COUNTED, true)
  return table
}

export function errorReplyOf(table: LuaTable, suffix = ''): ReplyError {
  const message = untilZeroByte(asString(table.get('err')) ?? 'ERR unknown error')
  const error = new ReplyError(trimLineBreaks(`-${message}${suffix}`).slice(1))
  error.isCounted = isTruthy(table.get(ALREADY_COUNTED))
  return error
}
