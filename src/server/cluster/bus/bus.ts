import { encodeCommand } from '../../../engine/resp/encoder.js'
import { requirepass } from '../../../engine/settings/general.js'
import { messageOf } from '../../config/directive.js'
import { type Endpoints, isLoopback, isProtected, listenOnAll } from '../../listeners.js'
import { type Address, formatAddress, type Link, type Listener } from '../../network/network.js'
import type { ServiceHost } from '../../service.js'
import type { Route } from '../protocol/machine.js'
import type { Message } from '../protocol/messages.js'
import { MOST_MEMBERS } from '../protocol/roster.js'
import { Channel } from './channel.js'
import { decodeMessage } from './codec.js'

const HANDSHAKE_MS = 10_000
const WARNING_INTERVAL_MS = 10_000

/** The links between this node and the others. Each node sends only on links that it dialled, which keeps order. */
export class Bus {
  readonly counts = { sent: 0, received: 0 }
  private readonly outgoing = new Map<string, Channel>()
  /** With the id of the node at the other end, once it has spoken. Oldest first. */
  private readonly incoming = new Map<Channel, string | undefined>()
  private listeners: Listener[] = []
  private warnedAt = -Infinity
  private isClosed = false

  constructor(
    private readonly server: ServiceHost,
    private readonly deliver: (message: Message, route: Route) => void,
  ) {
    server.settings.onChange(requirepass, () => this.closeChannels())
  }

  /** Gives the addresses that it listens on. */
  async listen(endpoints: Endpoints): Promise<Address[]> {
    const { clusterNetwork: network, settings } = this.server
    this.listeners = await listenOnAll({ network, settings }, endpoints, (link) => this.accept(link))
    if (this.isClosed) this.close()
    return this.listeners
  }

  channelTo(address: Address): Channel | undefined {
    return this.outgoing.get(formatAddress(address))
  }

  channelFrom(id: string): Channel | undefined {
    for (const [channel, sender] of this.incoming) if (sender === id) return channel
    return undefined
  }

  send(to: Address, message: Message): void {
    if (this.isClosed) return
    this.counts.sent++
    const channel = this.channelTo(to) ?? this.dial(to)
    channel.send(encodeCommand(['STATE', JSON.stringify(message)]))
  }

  /** Dials nobody: a node that is down would be dialled for every message. */
  publish(to: readonly Address[], channel: string, message: string, isSharded: boolean): void {
    const frame = encodeCommand([isSharded ? 'SPUBLISH' : 'PUBLISH', channel, message])
    for (const each of new Set(to.map((address) => this.channelTo(address)))) each?.send(frame)
  }

  tick(): void {
    const since = this.server.clock.monotonic() - HANDSHAKE_MS
    for (const channel of this.incoming.keys()) {
      if (!channel.isAuthenticated && channel.openedAt < since)
        channel.close('it did not finish the handshake')
    }
  }

  close(): void {
    this.isClosed = true
    for (const listener of this.listeners) listener.close()
    this.closeChannels()
  }

  private closeChannels(): void {
    for (const channel of [...this.outgoing.values(), ...this.incoming.keys()]) channel.close()
  }

  private dial(address: Address): Channel {
    const name = formatAddress(address)
    const channel: Channel = new Channel(this.server, this.server.clusterNetwork.dial(address), 'dialler', {
      frame: () => channel.close('it sent on a link that it did not dial'),
      close: (fault) => {
        this.outgoing.delete(name)
        this.warn(address, fault)
      },
    })
    this.outgoing.set(name, channel)
    return channel
  }

  private accept(link: Link): void {
    const channel: Channel = new Channel(this.server, link, 'listener', {
      frame: (argv) => this.read(channel, argv),
      close: (fault) => {
        this.incoming.delete(channel)
        this.warn(link.remote, fault)
      },
    })
    this.incoming.set(channel, undefined)
    if (this.isClosed) return channel.close()
    if (!isLoopback(link.remote.host) && isProtected(this.server.settings))
      return channel.close('of protected mode')
    // Strangers make room for each other, so that they can neither use up the sockets nor keep a member out.
    const strangers = [...this.incoming].filter(([, id]) => id === undefined)
    if (strangers.length > MOST_MEMBERS) strangers[0]![0].close('too many links are open')
  }

  private read(channel: Channel, [kind, first = '', second = '']: string[]): void {
    const { engine } = this.server
    if (kind === 'PUBLISH') return void engine.atomically(() => engine.pubsub.publish(first, second))
    if (kind === 'SPUBLISH') return void engine.atomically(() => engine.pubsub.publishShard(first, second))
    if (kind !== 'STATE') return channel.close('it sent an unknown frame')
    let message: Message
    try {
      message = decodeMessage(first)
    } catch (error) {
      return channel.close(messageOf(error))
    }
    if (this.incoming.get(channel) !== message.from.id) {
      // What is still on its way over the sender's earlier link is out of date.
      const earlier = this.channelFrom(message.from.id)
      if (earlier && earlier.openedAt > channel.openedAt) return channel.close()
      earlier?.close()
      this.incoming.set(channel, message.from.id)
    }
    this.counts.received++
    this.deliver(message, { remoteHost: channel.link.remote.host, localHost: channel.link.local.host })
  }

  private warn(peer: Address, fault: string | undefined): void {
    const now = this.server.clock.monotonic()
    if (fault === undefined || now - this.warnedAt < WARNING_INTERVAL_MS) return
    this.warnedAt = now
    this.server.log('warning', `Closed a cluster bus link with ${formatAddress(peer)}, because ${fault}`)
  }
}
