import { createHmac, timingSafeEqual } from 'node:crypto'
import { encodeCommand } from '../../../engine/resp/encoder.js'
import { ProtocolError, RequestParser, type RequestLimits } from '../../../engine/resp/request-parser.js'
import { requirepass } from '../../../engine/settings/general.js'
import { messageOf } from '../../config/directive.js'
import type { Link } from '../../network/network.js'
import type { ServiceHost } from '../../service.js'
import { sendBufferLimit } from '../settings.js'

const GREETING = 'HOLDFAST-BUS-1'
const NONCE_DIGITS = 32
const MOST_HANDSHAKE_BYTES = 1024

export interface ChannelEvents {
  frame(argv: string[]): void
  /** `fault` says what the other end did wrong, if anything. */
  close(fault?: string): void
}

/**
 * One link of the bus, which carries frames from the node that dialled. A frame is an array of RESP bulk strings.
 * First each end sends a nonce and proves that it has the password by an HMAC of both. The listener proves it only to a
 * dialler that has, and the password itself is never sent.
 */
export class Channel implements RequestLimits {
  readonly openedAt: number
  isAuthenticated = false
  private readonly parser = new RequestParser(this)
  private readonly nonce: string
  private otherNonce: string | undefined
  private waiting = ''
  private isClosed = false

  constructor(
    private readonly server: ServiceHost,
    readonly link: Link,
    private readonly side: 'dialler' | 'listener',
    private readonly events: ChannelEvents,
  ) {
    this.openedAt = server.clock.monotonic()
    this.nonce = server.random.hex(NONCE_DIGITS)
    link.attach({ data: (chunk) => this.receive(chunk), close: () => this.close() })
    link.write(encodeCommand([GREETING, this.nonce]))
  }

  get longestBulk(): number {
    return this.server.engine.limits.longestBulk
  }

  get unsent(): number {
    return this.waiting.length + this.link.unsent
  }

  send(frame: string): void {
    const limit = this.server.settings.get(sendBufferLimit)
    if (limit > 0 && this.unsent > limit) this.close('it let more than cluster-link-sendbuf-limit pile up')
    else if (this.isAuthenticated) this.link.write(frame)
    else this.waiting += frame
  }

  close(fault?: string): void {
    if (this.isClosed) return
    this.isClosed = true
    this.link.destroy()
    this.events.close(fault)
  }

  private receive(chunk: Buffer): void {
    if (this.isClosed) return
    this.parser.push(chunk)
    for (let argv; !this.isClosed && (argv = this.nextFrame());) this.events.frame(argv)
  }

  private nextFrame(): string[] | undefined {
    const { parser } = this
    try {
      for (let argv; (argv = parser.next());) {
        if (this.isAuthenticated) return argv
        this.shakeHands(argv)
      }
      const mostBytes = this.isAuthenticated ? this.server.engine.limits.mostInputBytes : MOST_HANDSHAKE_BYTES
      if (parser.pendingBytes > mostBytes) throw new ProtocolError('a frame is too long')
    } catch (error) {
      this.close(messageOf(error))
    }
    return undefined
  }

  private shakeHands([word = '', nonce = '']: string[]): void {
    const sendProof = () => this.link.write(encodeCommand([this.proofOf(this.side)]))
    if (this.otherNonce === undefined) {
      if (word !== GREETING || nonce.length !== NONCE_DIGITS)
        throw new ProtocolError('it is no Holdfast cluster node')
      this.otherNonce = nonce
      if (this.side === 'dialler') sendProof()
      return
    }
    const given = Buffer.from(word)
    const expected = Buffer.from(this.proofOf(this.side === 'dialler' ? 'listener' : 'dialler'))
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      throw new ProtocolError('its requirepass is not the same')
    }
    this.isAuthenticated = true
    if (this.side === 'listener') sendProof()
    else if (this.waiting !== '') this.link.write(this.waiting)
    this.waiting = ''
  }

  private proofOf(side: Channel['side']): string {
    const nonces = this.side === 'dialler' ? [this.nonce, this.otherNonce] : [this.otherNonce, this.nonce]
    const password = Buffer.from(this.server.settings.get(requirepass), 'latin1')
    return createHmac('sha256', password)
      .update([side, ...nonces].join(' '))
      .digest('hex')
  }
}
