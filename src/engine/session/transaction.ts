import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { ServerContext } from '../dispatch/server-context.js'
import { outOfMemory } from '../errors.js'
import { type Account, noRoom } from '../keyspace/budget.js'
import { stringBytes } from '../keyspace/value.js'
import type { Reply } from '../resp/reply.js'
import { QUEUED_COMMAND_BYTES, replyWeight, requestWeight } from '../resp/weight.js'

/** What a client has sent since MULTI. */
export class Transaction {
  readonly queued: { readonly command: Command; readonly argv: readonly string[] }[] = []
  /** Whether a command was refused, so that EXEC must run none. */
  isDoomed = false
  /** What counts for `client-query-buffer-limit`. */
  bytes = 0
  /** The weight of the commands that may add data. */
  writeWeight = 0
  private weight = 0

  constructor(private readonly account: Account) {}

  /** Whether the budget has room to queue this. */
  admits(argv: readonly string[]): boolean {
    return this.isDoomed || this.account.admits(QUEUED_COMMAND_BYTES + requestWeight(argv))
  }

  add(command: Command, argv: readonly string[]): void {
    if (this.isDoomed) return
    this.queued.push({ command, argv })
    this.bytes += QUEUED_COMMAND_BYTES
    for (const argument of argv) this.bytes += stringBytes(argument)
    const weight = requestWeight(argv)
    if (command.flags & Flag.denyoom) this.writeWeight += weight
    this.weight += QUEUED_COMMAND_BYTES + weight
    this.account.add(QUEUED_COMMAND_BYTES + weight)
  }

  end(): void {
    this.account.release(this.weight)
  }

  /** Runs every command, whatever becomes of the replies: they are all held until the last one has run. */
  run(context: ServerContext): Reply[] {
    const { engine, session, isReplaying } = context
    const { dispatcher, keyspace, memory } = engine
    if (isReplaying) return this.queued.map(({ command, argv }) => dispatcher.call(context, command, argv))
    let held = 0
    return this.queued.map(({ command, argv }) => {
      // The user, or its rules, may have changed since the command was queued.
      const refusal = engine.acl.check(session, command, argv, 'exec')
      if (refusal !== undefined) {
        engine.stats.countError(refusal)
        return refusal
      }
      // A few short commands, such as COPY, can add any amount.
      if (!memory.canStoreArguments(command, argv)) return outOfMemory()
      const { changes } = keyspace
      const reply = dispatcher.call(context, command, argv)
      const weight = replyWeight(reply)
      // The budget had room for a short reply when the command was queued.
      if (weight <= QUEUED_COMMAND_BYTES) return reply
      if (!session.isClosed && memory.hasRoom(held + weight)) {
        held += weight
        return reply
      }
      // An error would say that the command had not run. A script may have published, and changed no key.
      const mayHaveActed = keyspace.changes !== changes || command.flags & Flag.may_replicate
      if (mayHaveActed) session.drop('the replies of its transaction did not fit in memory')
      return noRoom('this reply')
    })
  }
}
