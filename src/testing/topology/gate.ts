import type { Link, Network } from '../../server/network/network.js'

/** Stands between a node and all that reaches it, so that the node can be frozen and its progress watched. */
export class Gate {
  private waiting: (() => void)[] | undefined

  /** `onEvent` is called after each event that the node has handled. */
  constructor(private readonly onEvent: () => void) {}

  around(network: Network): Network {
    return {
      listen: (address, accept) =>
        network.listen(address, (link) => this.pass(() => accept(this.guard(link)))),
      dial: (address) => this.guard(network.dial(address)),
    }
  }

  shut(): void {
    this.waiting ??= []
  }

  /** Lets through what waited, in order. */
  open(): void {
    const events = this.waiting ?? []
    this.waiting = undefined
    for (const event of events) this.pass(event)
  }

  private guard(link: Link): Link {
    const attach = link.attach.bind(link)
    link.attach = (events) =>
      attach({
        data: (chunk) => this.pass(() => events.data(chunk)),
        drain: () => this.pass(() => events.drain?.()),
        inputEnded: () => this.pass(() => (events.inputEnded ? events.inputEnded() : link.end())),
        close: (error) => this.pass(() => events.close(error)),
      })
    return link
  }

  private pass(event: () => void): void {
    if (this.waiting) return void this.waiting.push(event)
    event()
    this.onEvent()
  }
}
