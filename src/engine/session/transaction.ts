import type { Command } from '../dispatch/command-table.js'
import type { Memory } from '../keyspace/memory.js'
import { stringBytes } from '../keyspace/value.js'

/** What V8 takes for a queued command beside its strings. */
const QUEUED_COMMAND_BYTES = 240

/** What a client has sent since MULTI. */
export class Transaction {
  readonly queued: { readonly command: Command; readonly argv: readonly string[] }[] = []
  /** Whether a command was refused, so that EXEC must run none. */
  isDoomed = false
  bytes = 0

  constructor(private readonly memory: Memory) {}

  add(command: Command, argv: readonly string[]): void {
    if (this.isDoomed) return
    this.queued.push({ command, argv })
    let bytes = QUEUED_COMMAND_BYTES
    for (const argument of argv) bytes += stringBytes(argument)
    this.bytes += bytes
    this.memory.queuedBytes += bytes
  }

  end(): void {
    this.memory.queuedBytes -= this.bytes
  }
}
