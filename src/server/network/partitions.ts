import type { Address, Link, LinkEvents, Network } from './network.js'

/**
 * The dialling end of a link that can be held. While it is held nothing passes either way, not even a close, and
 * afterwards all of it arrives in order: this is how TCP behaves across a partition.
 */
class HoldableLink implements Link {
  private inner: Link | undefined
  private events: LinkEvents | undefined
  private held: (() => void)[] = []
  private heldSize = 0
  private isPaused = false
  private isClosed = false

  constructor(
    readonly remote: Address,
    private readonly isHeld: () => boolean,
    dial: () => Link,
    onGone: () => void,
  ) {
    this.pass(() => {
      // A dial that was given up during the partition never arrives.
      if (this.isClosed) return onGone()
      this.inner = dial()
      this.inner.attach({
        data: (bytes) => this.pass(() => this.isClosed || this.events?.data(bytes)),
        drain: () => this.pass(() => this.isClosed || this.events?.drain?.()),
        close: (error) => this.pass(() => (onGone(), this.reportClose(error))),
      })
    })
  }

  get local(): Address {
    return this.inner?.local ?? { host: '', port: 0 }
  }

  get unsent(): number {
    return this.heldSize + (this.inner?.unsent ?? 0)
  }

  attach(events: LinkEvents): void {
    this.events = events
  }

  write(bytes: string | Buffer): boolean {
    if (this.isClosed) return true
    let hasRoom = true
    this.heldSize += bytes.length
    this.pass(() => {
      this.heldSize -= bytes.length
      hasRoom = this.inner?.write(bytes) ?? true
    })
    return hasRoom
  }

  pause(): void {
    this.isPaused = true
    this.inner?.pause()
  }

  resume(): void {
    this.isPaused = false
    this.release()
  }

  end(): void {
    this.pass(() => this.inner?.end())
    this.reportClose()
  }

  destroy(): void {
    this.pass(() => this.inner?.destroy())
    this.reportClose()
  }

  /** Lets through what waited, unless the link is still held. */
  release(): void {
    if (this.isHeld()) return this.inner?.pause()
    void Promise.resolve().then(() => {
      while (this.held.length > 0 && !this.isHeld()) this.held.shift()!()
      if (!this.isPaused && !this.isHeld()) this.inner?.resume()
    })
  }

  private pass(step: () => void): void {
    if (this.held.length > 0 || this.isHeld()) this.held.push(step)
    else step()
  }

  private reportClose(error?: Error): void {
    if (this.isClosed) return
    this.isClosed = true
    void Promise.resolve().then(() => this.events?.close(error))
  }
}

/**
 * Partitions for the nodes of one network, in memory or over TCP. Each node gets its own view from `networkOf`.
 * Whoever dials on the network underneath, such as a test's client, reaches every node.
 */
export class Partitions {
  private readonly nodeAtPort = new Map<number, string>()
  private readonly links = new Map<HoldableLink, [from: string, port: number]>()
  private readonly splits: [Set<string>, Set<string> | undefined][] = []

  constructor(private readonly network: Network) {}

  networkOf(node: string): Network {
    return {
      listen: async (address, accept) => {
        const listener = await this.network.listen(address, accept)
        this.nodeAtPort.set(listener.port, node)
        return listener
      },
      dial: (address) => {
        const link: HoldableLink = new HoldableLink(
          address,
          () => this.separates(node, this.nodeAtPort.get(address.port)),
          () => this.network.dial(address),
          () => this.links.delete(link),
        )
        this.links.set(link, [node, address.port])
        return link
      },
    }
  }

  /** Silences the links between `side` and `otherSide`, or else between `side` and all other nodes. Splits add up. */
  split(side: Iterable<string>, otherSide?: Iterable<string>): void {
    this.splits.push([new Set(side), otherSide && new Set(otherSide)])
    for (const link of this.links.keys()) link.release()
  }

  /** Ends every split. */
  heal(): void {
    this.splits.length = 0
    for (const link of this.links.keys()) link.release()
  }

  /** Closes the links between two nodes, or all of one node's. They may dial again. */
  cut(node: string, other?: string): void {
    for (const [link, [from, port]] of this.links) {
      const ends = [from, this.nodeAtPort.get(port)]
      if (ends.includes(node) && (other === undefined || ends.includes(other))) link.destroy()
    }
  }

  private separates(from: string, to: string | undefined): boolean {
    if (to === undefined) return false
    return this.splits.some(([side, otherSide]) => {
      const isAcross = (node: string) => otherSide?.has(node) ?? !side.has(node)
      return (side.has(from) && isAcross(to)) || (side.has(to) && isAcross(from))
    })
  }
}
