import {
  bigNumber,
  double,
  map,
  type Protocol,
  type Reply,
  ReplyError,
  set,
  status,
  verbatim,
} from '../../resp/reply.js'
import { requireRoom, spend } from '../runtime/budget.js'
import { toInt64 } from '../runtime/numbers.js'
import { LuaTable } from '../runtime/table.js'
import { untilZeroByte, type Value } from '../runtime/values.js'
import { errorReplyOf } from './error-tables.js'

// This is what ends a table that holds itself. Redis goes on to about 8,000, which the JavaScript stack cannot.
const MAX_NESTING = 1000
const BYTES_BETWEEN_CHECKS = 1 << 20

/** Turns what a script returned into its reply. `protocol` is the script's own, not the client's. */
export class ReplyMaker {
  /** The errors inside the reply. */
  readonly innerErrors: ReplyError[] = []
  private bytes = 0
  private checkedBytes = BYTES_BETWEEN_CHECKS

  constructor(private readonly protocol: Protocol) {}

  reply(value: Value, depth = 0): Reply {
    if (depth > MAX_NESTING) return new ReplyError('ERR reached lua stack limit')
    spend(1)
    if (typeof value === 'string') return this.counted(value)
    if (typeof value === 'number') return Math.abs(value) < 2 ** 53 ? Math.trunc(value) + 0 : toInt64(value)
    if (typeof value === 'boolean') return this.protocol === 3 ? value : value ? 1 : null
    if (!(value instanceof LuaTable)) return null
    return (value.hasFields ? this.tagged(value, depth + 1) : undefined) ?? this.list(value, depth + 1)
  }

  /** One string may stand in a reply any number of times, and is copied each time when the reply is sent. */
  private counted(text: string): string {
    this.bytes += text.length
    if (this.bytes > this.checkedBytes) {
      requireRoom(this.bytes)
      this.checkedBytes = this.bytes + BYTES_BETWEEN_CHECKS
    }
    return text
  }

  private list(table: LuaTable, depth: number): Reply {
    const items: Reply[] = []
    for (let item; (item = table.get(items.length + 1)) !== undefined;) items.push(this.reply(item, depth))
    return items
  }

  private tagged(table: LuaTable, depth: number): Reply | undefined {
    const error = table.get('err')
    if (typeof error === 'string') {
      this.counted(error)
      const reply = errorReplyOf(table)
      if (depth > 1) this.innerErrors.push(reply)
      return reply
    }
    const ok = table.get('ok')
    if (typeof ok === 'string') return status(this.counted(untilZeroByte(ok)))
    const number = table.get('double')
    if (typeof number === 'number') return double(number)
    const digits = table.get('big_number')
    if (typeof digits === 'string') return bigNumber(this.counted(digits).replace(/[\r\n]/g, ' '))

    const quoted = table.get('verbatim_string')
    const [format, text] = quoted instanceof LuaTable ? [quoted.get('format'), quoted.get('string')] : []
    if (typeof format === 'string' && typeof text === 'string') {
      return verbatim(this.counted(text), untilZeroByte(format).slice(0, 3).padEnd(3))
    }
    const fields = table.get('map')
    if (fields instanceof LuaTable)
      return map([...fields.entries()].flat().map((part) => this.reply(part, depth)))
    const members = table.get('set')
    if (members instanceof LuaTable)
      return set([...members.entries()].map(([member]) => this.reply(member, depth)))
    return undefined
  }
}
