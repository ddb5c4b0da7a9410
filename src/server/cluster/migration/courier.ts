import type { Timer } from '../../../base/clock.js'
import { encodeCommand } from '../../../engine/resp/encoder.js'
import { type Reply, ReplyError } from '../../../engine/resp/reply.js'
import { ReplyParser } from '../../../engine/resp/reply-parser.js'
import type { Address, Link } from '../../network/network.js'
import type { ServiceHost } from '../../service.js'

const IDLE_MS = 10_000
/** Far more than a status or an error takes. */
const MOST_BYTES_PER_REPLY = 4096
const SLICE_BYTES = 64 * 1024

export interface Errand {
  readonly target: Address
  /** Errands share a link only if this is equal, so that none runs on another's login. */
  readonly login: string
  readonly commands: readonly (readonly string[])[]
  /** The longest that the target may neither read nor answer. */
  readonly timeoutMs: number
  /** Gets the replies that came, and a failure if they are not all. */
  done(replies: Reply[], failure?: ReplyError): void
}

/** Takes commands to another server, one errand at a time. The link is kept for a while, as a resharding has many. */
export class Courier {
  private open: { link: Link; name: string } | undefined
  private timer: Timer | undefined

  constructor(private readonly server: ServiceHost) {}

  run(errand: Errand): void {
    const { target, commands } = errand
    const link = this.linkFor(`${target.host} ${target.port} ${errand.login}`, target)
    const parser = new ReplyParser()
    const replies: Reply[] = []
    const slices = slicesOf(commands)
    let bytesLeft = commands.length * MOST_BYTES_PER_REPLY

    const isCurrent = () => this.open?.link === link
    const fail = () => {
      if (!isCurrent()) return
      this.close()
      errand.done(replies, new ReplyError('IOERR error or timeout reading to target instance'))
    }
    const pump = () => {
      if (!isCurrent()) return
      this.setTimer(errand.timeoutMs, fail)
      for (let slice = slices.next(); !slice.done && link.write(slice.value);) slice = slices.next()
    }
    const read = (chunk: Buffer) => {
      if (!isCurrent()) return
      this.setTimer(errand.timeoutMs, fail)
      if ((bytesLeft -= chunk.length) < 0) return fail()
      parser.push(chunk)
      try {
        for (let reply; (reply = parser.next()) !== undefined;) replies.push(reply)
      } catch {
        return fail()
      }
      if (replies.length < commands.length) return
      this.rest(link)
      errand.done(replies)
    }
    link.attach({ data: read, drain: pump, close: fail })
    pump()
  }

  close(): void {
    this.timer?.cancel()
    this.open?.link.destroy()
    this.open = undefined
  }

  private linkFor(name: string, target: Address): Link {
    if (this.open?.name !== name) this.close()
    return (this.open ??= { name, link: this.server.clusterNetwork.dial(target) }).link
  }

  private rest(link: Link): void {
    const close = () => void (this.open?.link === link && this.close())
    link.attach({ data: close, close })
    this.setTimer(IDLE_MS, close)
  }

  private setTimer(delayMs: number, callback: () => void): void {
    this.timer?.cancel()
    this.timer = this.server.clock.setTimer(delayMs, callback, { keepAlive: false })
  }
}

/** In slices, so that the progress of one large value counts against the timeout too. */
function* slicesOf(commands: Errand['commands']): Generator<string, void> {
  let bytes = ''
  for (const argv of commands) {
    for (bytes += encodeCommand(argv); bytes.length >= SLICE_BYTES; bytes = bytes.slice(SLICE_BYTES)) {
      yield bytes.slice(0, SLICE_BYTES)
    }
  }
  if (bytes !== '') yield bytes
}
