import { Duplex } from 'node:stream'
import type { Link } from './network.js'

/** A link as a Node stream, with as much of a socket's surface as Redis clients use. */
export class LinkStream extends Duplex {
  private writeDone: (() => void) | undefined

  constructor(private readonly link: Link) {
    super({ allowHalfOpen: false })
    link.attach({
      data: (chunk) => void (this.push(chunk) || link.pause()),
      drain: () => this.finishWrite(),
      close: (error) => {
        if (error) this.destroy(error)
        else this.push(null)
        this.finishWrite()
      },
    })
  }

  override _read(): void {
    this.link.resume()
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, done: () => void): void {
    if (this.link.write(chunk)) done()
    else this.writeDone = done
  }

  override _final(done: () => void): void {
    this.link.end()
    done()
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.link.destroy()
    done(error)
  }

  setNoDelay(): this {
    return this
  }

  setKeepAlive(): this {
    return this
  }

  setTimeout(): this {
    return this
  }

  private finishWrite(): void {
    const done = this.writeDone
    this.writeDone = undefined
    done?.()
  }
}
