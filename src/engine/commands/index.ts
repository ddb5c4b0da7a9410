import { CommandTable } from '../dispatch/command-table.js'
import * as hashCommands from './hash/index.js'
import * as listCommands from './list/index.js'
import * as setCommands from './set/index.js'
import * as sortCommands from './sort.js'
import * as sortedSetCommands from './sorted-set/index.js'
import * as streamCommands from './stream/index.js'
import * as scripting from './scripting.js'

/** Every command that needs no I/O. Each module exports its commands and nothing else. */
export function createCommandTable(): CommandTable {
  const table = new CommandTable()
  table.add('hash', Object.values(hashCommands))
  table.add('list', Object.values(listCommands))
  table.add('set', Object.values(setCommands))
  table.add('sorted-set', Object.values(sortedSetCommands))
  table.add('stream', Object.values(streamCommands))
  table.add('generic', Object.values(sortCommands))
  table.add('scripting', Object.values(scripting))
  return table
}
