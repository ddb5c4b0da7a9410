import type { Engine } from '../../engine/engine.js'
import { ReplyError, type Reply } from '../../engine/resp/reply.js'
import { quote } from '../../engine/resp/split-arguments.js'
import type { FileSystem } from './file-system.js'
import { readChunks, readRest, TOO_LARGE, unreadable } from './files.js'
import { LogDamage, LogParser } from './log-parser.js'
import { judgeTornArgument } from './torn-argument.js'

/** Runs the commands of one append-only file. */
export class Replay {
  /** Whether what was left out at the end may be more than an unfinished write. */
  isTailDoubtful = false
  private readonly session: ReturnType<Engine['internalSession']>
  private readonly parser: LogParser
  /** Where the last command, or the last whole transaction, ends. */
  private appliedEnd: number

  constructor(
    private readonly engine: Engine,
    private readonly fileSystem: FileSystem,
    private readonly path: string,
    from: number,
  ) {
    this.session = engine.internalSession('loader')
    this.parser = new LogParser(from)
    this.appliedEnd = from
  }

  /** Gives the end of what was applied. Anything after it is what a crash left of its last write. */
  async run(onProgress: (bytes: number) => void): Promise<number> {
    const { fileSystem, path, parser } = this
    try {
      for await (const chunk of readChunks(fileSystem, path, this.appliedEnd)) {
        onProgress(chunk.length)
        parser.feed(chunk)
        this.applyCommands()
      }
      const verdict = judgeTornArgument(
        await readRest(fileSystem, path, parser.offset),
        parser.laterArguments,
      )
      if (verdict === 'damaged')
        throw unreadable(path, parser.offset, 'a length runs over the commands after it')
      this.isTailDoubtful = verdict === 'doubtful'
    } catch (error) {
      if (!(error instanceof LogDamage)) throw error
      if (!(await this.isBlankFrom(error.offset))) throw unreadable(path, error.offset, error.message)
    } finally {
      this.session.close()
    }
    return this.appliedEnd
  }

  private applyCommands(): void {
    const { parser, session } = this
    for (let argv = parser.next(); argv; argv = parser.next()) {
      const error = errorIn(session.execute(argv))
      // Before 7.0 a script could be logged as such, and with its own error after its writes.
      if (error && !/^eval/i.test(argv[0]!)) {
        throw unreadable(
          this.path,
          this.appliedEnd,
          `the command ${quote(argv[0]!.slice(0, 40))} fails: ${error.message}`,
        )
      }
      if (!session.transaction) this.appliedEnd = parser.recordEnd
    }
    if (!session.transaction) this.appliedEnd = parser.recordEnd
    if (this.engine.memory.heapRoom < 0) throw unreadable(this.path, this.appliedEnd, TOO_LARGE)
  }

  /** A power cut can leave a file at its new size, with zeros where the last write should be. */
  private async isBlankFrom(offset: number): Promise<boolean> {
    for await (const chunk of readChunks(this.fileSystem, this.path, offset)) {
      if (chunk.some((byte) => byte !== 0)) return false
    }
    return true
  }
}

/** Only commands that succeeded are logged, so one that fails now would leave other data than there was. */
function errorIn(reply: Reply): ReplyError | undefined {
  if (reply instanceof ReplyError) return reply
  return Array.isArray(reply)
    ? reply.find((item): item is ReplyError => item instanceof ReplyError)
    : undefined
}
