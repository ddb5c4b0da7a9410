import type { Command } from '../dispatch/command.js'
import { stringBytes } from '../keyspace/value.js'

/** What V8 takes for a queued command beside its strings. */
const QUEUED_COMMAND_BYTES = 240

/** What a client has sent since MULTI. */
export class Transaction {
  readonly queued: { readonly command: Command; readonly argv: readonly string[] }[] = []
  /** Whether a command was refused, so that EXEC must run none. */
  isDoomed = false
  bytes = 0

  add(command: Command, argv: readonly string[]): void {
    if (this.isDoomed) return
    this.queued.push({ command, argv })
    this.bytes += QUEUED_COMMAND_BYTES
    for (const argument of argv) this.bytes += stringBytes(argument)
  }
}
