import * as acl from '../acl/commands.js'
import type { CommandGroup } from '../dispatch/command.js'
import type { ServerCommandDefinition } from '../dispatch/server-command.js'
import { CommandTable } from '../dispatch/command-table.js'
import * as functions from '../functions/commands.js'
import * as tracking from '../tracking/commands.js'
import * as connection from './connection/basics.js'
import * as clientList from './connection/client-list.js'
import * as client from './connection/client.js'
import * as dump from './generic/dump.js'
import * as expiry from './generic/expiry.js'
import * as keys from './generic/keys.js'
import * as moves from './generic/moves.js'
import * as object from './generic/object.js'
import * as geoCommands from './geo/index.js'
import * as hashCommands from './hash/index.js'
import * as hyperLogLogCommands from './hyperloglog/index.js'
import * as listCommands from './list/index.js'
import * as pubsub from './pubsub.js'
import * as scripting from './scripting.js'
import * as about from './server/about.js'
import * as command from './server/command.js'
import * as config from './server/config.js'
import * as databases from './server/databases.js'
import * as debug from './server/debug.js'
import * as latency from './server/latency.js'
import * as memory from './server/memory.js'
import * as observation from './server/observation.js'
import * as setCommands from './set/index.js'
import * as sortCommands from './sort.js'
import * as sortedSetCommands from './sorted-set/index.js'
import * as streamCommands from './stream/index.js'
import * as bitfield from './string/bitfield.js'
import * as bitmap from './string/bitmap.js'
import * as counters from './string/counters.js'
import * as getAndSet from './string/get-set.js'
import * as lcs from './string/lcs.js'
import * as ranges from './string/ranges.js'
import * as transactions from './transactions.js'

/** Every command that needs no I/O. Each module exports its commands and nothing else. */
export function createCommandTable(): CommandTable {
  const table = new CommandTable()
  function add(group: CommandGroup, ...modules: Record<string, ServerCommandDefinition>[]): void {
    for (const commands of modules) table.add(group, Object.values(commands))
  }
  add('string', counters, getAndSet, lcs, ranges)
  add('bitmap', bitfield, bitmap)
  add('hash', hashCommands)
  add('list', listCommands)
  add('set', setCommands)
  add('sorted-set', sortedSetCommands)
  add('hyperloglog', hyperLogLogCommands)
  add('geo', geoCommands)
  add('stream', streamCommands)
  add('generic', dump, expiry, keys, moves, object, sortCommands)
  add('transactions', transactions)
  add('pubsub', pubsub)
  add('scripting', functions, scripting)
  add('connection', connection, client, clientList, tracking)
  add('server', about, acl, command, config, databases, debug, latency, memory, observation)
  return table
}
