import type { Command } from '../dispatch/command.js'
import { stringBytes } from '../keyspace/value.js'

/** What a client has sent since MULTI. */
export class Transaction {
  readonly queued: { readonly command: Command; readonly argv: readonly string[] }[] = []
  /** Whether a command was refused, so that EXEC must run none. */
  isDoomed = false
  bytes = 0

  add(command: Command, argv: readonly string[]): void {
    if (this.isDoomed) return
    this.queued.push({ command, argv })
    for (const argument of argv) this.bytes += stringBytes(argument)
  }
}
