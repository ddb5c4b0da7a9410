import { CommandTable } from '../dispatch/command-table.js'

/** Every command that needs no I/O. Each module exports its commands and nothing else. */
export function createCommandTable(): CommandTable {
  const table = new CommandTable()
  return table
}
