import { formatDouble } from '../../numbers/doubles.js'
import { isArrayReply, type Protocol, type Reply, type TaggedReply } from '../../resp/reply.js'
import { charged, spend } from '../runtime/budget.js'
import { rawAssign } from '../runtime/operators.js'
import { NATIVE } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import type { Value } from '../runtime/values.js'
import { countedErrorTable } from './error-tables.js'

/** A command's reply as a script sees it, in the protocol that the script chose with `redis.setresp`. */
export function fromReply(reply: Reply, protocol: Protocol): Value {
  if (typeof reply === 'string') return charged(reply)
  if (typeof reply === 'number') return reply
  if (typeof reply === 'bigint') return Number(reply)
  if (typeof reply === 'boolean') return protocol === 3 ? reply : Number(reply)
  if (reply === null) return protocol === 3 ? undefined : false
  if (!isArrayReply(reply)) return fromTagged(reply, protocol)
  spend(reply.length >> 2)
  return LuaTable.list(reply.map((item) => fromReply(item, protocol)))
}

function tagged(name: string, value: Value): LuaTable {
  const table = new LuaTable([], 1)
  table.set(name, value)
  return table
}

function fromTagged(reply: TaggedReply, protocol: Protocol): Value {
  const isResp2 = protocol === 2
  switch (reply.kind) {
    case 'status':
      return tagged('ok', reply.text)
    case 'error':
      return countedErrorTable(reply)
    case 'double':
      return isResp2 ? (reply.digits ?? formatDouble(reply.value)) : tagged('double', reply.value)
    case 'bignumber':
      return isResp2 ? reply.text : tagged('big_number', reply.text)
    case 'verbatim':
      return isResp2
        ? reply.text
        : tagged('verbatim_string', LuaTable.of({ string: reply.text, format: reply.format }))
    case 'map':
      return isResp2 ? fromReply(reply.items, 2) : tagged('map', tableOf(inPairs(reply.items)))
    case 'set':
      return isResp2
        ? fromReply(reply.items, 2)
        : tagged('set', tableOf(reply.items.map((item) => [item, true])))
    case 'pairs':
      return fromReply(isResp2 ? reply.items : inPairs(reply.items), protocol)
    case 'push':
      return fromReply(reply.items, protocol)
    case 'sequence':
      return fromReply(reply.items[0] ?? null, protocol)
    case 'attribute':
      return fromReply(reply.reply, protocol)
    case 'null-array':
    case 'none':
      return fromReply(null, protocol)
  }
}

function inPairs(items: readonly Reply[]): Reply[][] {
  return Array.from({ length: items.length / 2 }, (_, pair) => items.slice(2 * pair, 2 * pair + 2))
}

function tableOf(entries: Reply[][]): LuaTable {
  spend(entries.length >> 1)
  const table = new LuaTable()
  for (const [key = null, value = null] of entries)
    rawAssign(table, fromReply(key, 3), fromReply(value, 3), NATIVE)
  return table
}
