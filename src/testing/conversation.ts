import type { LoggedCommand } from './commands.js'
import type { Trap } from './fault-scope.js'

export interface Exchange {
  readonly command: LoggedCommand
  /** The traps for its reply that were set when it was sent. */
  readonly traps: readonly Trap[]
  /** The reply that it gets in place of the server's. */
  readonly forgedReply?: string
}

const SUBSCRIPTION = /^([PS]?)(UN)?SUBSCRIBE$/
const RESP2_MESSAGE = /^\*[34]\r\n\$[78]\r\n[ps]?message\r\n/
const RESP3_CONFIRMATION = /^>3\r\n\$\d+\r\n[ps]?(un)?subscribe\r\n/

/** Pairs the frames from a server with the commands that they answer. */
export class Conversation {
  private readonly waiting: { exchange: Exchange; framesOwed: number }[] = []
  private readonly subscriptions = new Map<string, Set<string>>()
  private listening = false

  asked(exchange: Exchange): void {
    const framesOwed = exchange.forgedReply === undefined ? this.countReplies(exchange.command) : 0
    this.waiting.push({ exchange, framesOwed })
  }

  /** The exchange that this frame ends. None for a message, or for a part of a longer answer. */
  answered(frame: string): Exchange | undefined {
    const oldest = this.waiting[0]
    if (oldest === undefined || this.isUnasked(frame)) return undefined
    const refused = frame.startsWith('-')
    if (!refused && SUBSCRIPTION.test(oldest.exchange.command.name)) {
      // In RESP2 a confirmation ends with the number of subscriptions left; until that is 0, messages look like replies.
      this.listening = frame.startsWith('*') && !frame.endsWith(':0\r\n')
    }
    if (!refused && --oldest.framesOwed > 0) return undefined
    this.waiting.shift()
    return oldest.exchange
  }

  /** The forged replies whose turn has come. */
  takeForgedReplies(): string {
    let replies = ''
    while (this.waiting[0]?.framesOwed === 0) replies += this.waiting.shift()?.exchange.forgedReply
    return replies
  }

  private isUnasked(frame: string): boolean {
    if (frame.startsWith('>')) return !RESP3_CONFIRMATION.test(frame)
    return this.listening && RESP2_MESSAGE.test(frame)
  }

  // Redis confirms each channel on its own, and UNSUBSCRIBE without arguments means all of them.
  private countReplies({ name, args }: LoggedCommand): number {
    const [, kind, leaving] = SUBSCRIPTION.exec(name) ?? []
    if (kind === undefined) return 1
    const channels = this.subscriptions.get(kind) ?? new Set()
    this.subscriptions.set(kind, channels)
    const named = leaving && args.length === 0 ? [...channels] : args
    for (const channel of named) channels[leaving ? 'delete' : 'add'](channel)
    return Math.max(1, named.length)
  }
}
