import { encodeCommand } from '../../engine/resp/encoder.js'
import { ReplyParser } from '../../engine/resp/reply-parser.js'
import type { Reply } from '../../engine/resp/reply.js'
import { ProtocolError } from '../../engine/resp/request-parser.js'
import type { Link } from '../network/network.js'
import type { Channel, ChannelEvents } from './protocol/surroundings.js'

/** Far more than any INFO. A wrong address can lead to a server that never ends its reply. */
const LONGEST_REPLY = 16 * 1024 * 1024

/** Speaks RESP on a link for the protocol. */
export class LinkChannel implements Channel {
  private readonly parser = new ReplyParser()
  private readonly handlers: (((reply: Reply) => void) | undefined)[] = []
  private replyBytes = 0
  private isClosed = false

  constructor(
    private readonly link: Link,
    private readonly events: ChannelEvents,
  ) {
    link.attach({ data: (chunk) => this.receive(chunk), close: () => this.fail() })
  }

  get localHost(): string {
    return this.link.local.host
  }

  get unanswered(): number {
    return this.handlers.length
  }

  send(argv: readonly string[], onReply?: (reply: Reply) => void): void {
    this.handlers.push(onReply)
    this.link.write(encodeCommand(argv))
  }

  /** What was sent still goes out if it can: the last orders of a failover come just before this. */
  close(): void {
    this.isClosed = true
    this.link.destroy()
  }

  private receive(chunk: Buffer): void {
    this.replyBytes += chunk.length
    if (this.replyBytes > LONGEST_REPLY) return this.fail()
    this.parser.push(chunk)
    for (let reply = this.next(); reply !== undefined; reply = this.next()) {
      this.replyBytes = 0
      if (this.handlers.length === 0) this.events.message(reply)
      else this.handlers.shift()?.(reply)
    }
  }

  private next(): Reply | undefined {
    try {
      return this.isClosed ? undefined : this.parser.next()
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error
      this.fail()
      return undefined
    }
  }

  private fail(): void {
    if (this.isClosed) return
    this.close()
    this.events.closed()
  }
}
