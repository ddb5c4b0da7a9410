import { Flag } from '../../dispatch/command.js'
import type { Command } from '../../dispatch/command-table.js'
import type { ServerContext } from '../../dispatch/server-context.js'
import { ScriptCaller } from '../../dispatch/script-caller.js'
import { outOfMemory } from '../../errors.js'
import { formatDouble } from '../../numbers/doubles.js'
import { type Reply, ReplyError } from '../../resp/reply.js'
import { detached } from '../../structures/mutable-string.js'
import { charged, outOfMemory as stopForMemory, refuel } from '../runtime/budget.js'
import type { ScriptFlags } from './shebang.js'

export type Word = string | number

/** A number goes to a command with all 17 digits, where `tostring` would keep 14. */
export function spell(word: Word): string {
  return typeof word === 'string' ? charged(word) : formatDouble(word)
}

const isOutOfMemory = (reply: Reply) =>
  typeof reply === 'object' && reply instanceof ReplyError && reply.message.startsWith('OOM ')

/** One run of a script: what it may call, and what it has done so far. */
export class ScriptRun {
  readonly caller: ScriptCaller
  private readonly isReadOnly: boolean
  /** Once a script has written it must be able to finish, and a script with a shebang was judged as a whole. */
  private mayGrow: boolean

  constructor(
    private readonly context: ServerContext,
    readonly flags: ScriptFlags | undefined,
    isReadOnlyCommand: boolean,
    /** The commonest argument by far, and one that needs no copy. */
    private readonly firstKey: string | undefined,
  ) {
    const { engine, session } = context
    if (flags?.has('no-cluster') && engine.mode === 'cluster') {
      throw new ReplyError("ERR Can not run script on cluster, 'no-cluster' flag is set.")
    }
    if (isReadOnlyCommand && flags?.has('no-writes') === false) {
      throw new ReplyError('ERR Can not execute a script with write flag using *_ro command.')
    }
    this.caller = new ScriptCaller(context)
    this.isReadOnly = isReadOnlyCommand || flags?.has('no-writes') === true
    this.mayGrow = flags !== undefined || !engine.memory.wasFull || session.isReplaying
  }

  /** An error is returned, and has been counted. */
  call(words: readonly Word[]): Reply {
    const argv = words.map(spell)
    const command = this.context.engine.commands.find(argv)
    if (command === undefined)
      return this.refuse(new ReplyError('ERR Unknown Redis command called from script'))
    const refusal = this.check(command, argv)
    if (refusal !== undefined) {
      command.rejectedCalls++
      return this.refuse(refusal)
    }
    if (command.flags & Flag.write) {
      this.mayGrow = true
      // What is stored must not keep alive the strings that it was cut from or joined of.
      for (let at = 1; at < words.length; at++) {
        const word = words[at]
        if (typeof word === 'string') argv[at] = word === this.firstKey ? this.firstKey : detached(word)
      }
    }
    // Nothing tells beforehand how long such a command takes.
    if (!(command.flags & Flag.fast)) refuel()
    const reply = this.caller.call(command, argv)
    // Redis never refuses memory to a script that has written, so no script is prepared for that.
    if (isOutOfMemory(reply) && this.context.engine.keyspace.undo.hasChanges) stopForMemory()
    return reply
  }

  private check(command: Command, argv: readonly string[]): ReplyError | undefined {
    const { flags } = command
    if (!command.acceptsArity(argv.length)) {
      return new ReplyError('ERR Wrong number of args calling Redis command from script')
    }
    if (flags & Flag.noscript && !this.context.engine.scripts.mayCallAnything) {
      return new ReplyError('ERR This Redis command is not allowed from script')
    }
    if (this.isReadOnly && flags & (Flag.write | Flag.may_replicate)) {
      return new ReplyError('ERR Write commands are not allowed from read-only scripts.')
    }
    return flags & Flag.denyoom && !this.mayGrow ? outOfMemory() : undefined
  }

  private refuse(error: ReplyError): ReplyError {
    this.context.engine.stats.countError(error)
    return error
  }
}
