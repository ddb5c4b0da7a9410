import type { Redis, RedisOptions, SentinelAddress } from 'ioredis'
import { HoldfastError } from '../../base/errors.js'
import { answersOf, askOnce } from '../connection/ask-once.js'
import type { Dial } from '../connection/connection.js'
import { Link, SUBSCRIBE } from '../connection/link.js'
import { closed, misconfigured } from '../failures.js'
import { withServerName, type ServerOrigin } from '../origin.js'
import { fields, list, nullable, text, tuple, type Decoder } from '../replies.js'
import { defineCommand } from '../script.js'
import type { Settings } from '../settings.js'
import { translateAddress, type Address } from './nat-map.js'
import type { FailoverObservers } from './replicas.js'

type Sentinel = Partial<SentinelAddress>

const DEFAULT_SENTINEL_PORT = 26379

/** Asks a group's sentinels where its primary is, and listens for a promotion once it has first done so. */
export class Sentinels implements FailoverObservers {
  private lookUp: Promise<Address> | undefined
  private subscriptions: Link[] | undefined
  private readonly closing = new AbortController()

  /** `onPromotion` gets `host:port` of the new primary. */
  constructor(
    private readonly settings: Settings,
    private readonly origin: ServerOrigin,
    private readonly onPromotion: (address: string) => void,
  ) {}

  readonly dialPrimary: Dial = async (overrides) => {
    const template = await this.origin.template()
    const address = await (this.lookUp ??= this.findPrimary(template).finally(
      () => (this.lookUp = undefined),
    ))
    const { Connector, sentinels, enableTLSForSentinelMode, tls } = template.options
    return template.duplicate({
      ...overrides,
      ...address,
      ...withServerName({ ...address, tls: enableTLSForSentinelMode ? tls : undefined }),
      // A connector of the user's own finds the primary by itself.
      sentinels: Connector && sentinels,
      role: 'master',
      failoverDetector: false,
      sentinelRetryStrategy: () => null,
      sentinelCommandTimeout: this.settings.timeoutMs,
    })
  }

  async knowOfReplicas(): Promise<boolean> {
    const replicas = await this.askAny((sentinel) => this.ask(sentinel, 'replicas', list(fields)))
    return replicas.some((replica) => !replica.get('flags')?.includes('s_down'))
  }

  async haveHeardFromPrimary(withinMs: number, runId: string): Promise<boolean> {
    const sentinels = await this.askAny((sentinel) => this.withPeers(sentinel))
    const views = await answersOf(sentinels.map((sentinel) => this.ask(sentinel, 'master', fields)))
    // In a forced failover only the leader knows at first.
    if (views.some((view) => view.get('flags')?.includes('failover_in_progress'))) return false
    const configEpochOf = (view: Map<string, string>) => Number(view.get('config-epoch'))
    const latest = Math.max(...views.map(configEpochOf))
    const vouching = views.filter(
      (view) =>
        (runId === '' || view.get('runid') === runId) &&
        configEpochOf(view) === latest &&
        view.get('flags') === 'master' &&
        Number(view.get('last-ok-ping-reply')) < withinMs,
    )
    return vouching.length > sentinels.length / 2
  }

  close(): void {
    this.closing.abort()
    for (const link of this.subscriptions ?? []) link.close()
  }

  private async findPrimary({ options }: Redis): Promise<Address> {
    const { name } = this.origin
    const address = await this.askAny(async (sentinel) => {
      const found = await this.ask(sentinel, 'get-master-addr-by-name', nullable(tuple(text, text)), {
        isPartOfDial: true,
      })
      if (found === null) throw misconfigured(`the sentinels know no group named ${JSON.stringify(name)}`)
      return translateAddress(options.natMap, found.join(':'))
    })
    if (this.closing.signal.aborted) throw closed()
    this.subscriptions ??= options.sentinels!.map((sentinel) => this.subscribe(sentinel, options))
    return address
  }

  private subscribe(sentinel: Sentinel, { natMap }: RedisOptions): Link {
    const link: Link = new Link(this.settings, {
      dial: this.dialSentinel(sentinel),
      opened: (connection) => {
        connection.onMessage((_, message) => {
          const [name, , , ip, port] = message.split(' ')
          const promoted = translateAddress(natMap, `${ip}:${port}`)
          if (name === this.origin.name) this.onPromotion(`${promoted.host}:${promoted.port}`)
        })
        // Without it, the check of the primary's role finds a promotion.
        link.send({ operation: SUBSCRIBE, keys: [], args: ['+switch-master'] }).catch(() => {})
      },
    })
    return link
  }

  /** The first answer. A setting counts as wrong only if every sentinel says so: a silent one may know better. */
  private async askAny<T>(question: (sentinel: Sentinel) => Promise<T>): Promise<T> {
    const { options } = await this.origin.template()
    try {
      return await Promise.any(options.sentinels!.map(question))
    } catch (failure) {
      const errors = (failure as AggregateError).errors as HoldfastError[]
      const outage = errors.find(({ code }) => code !== 'MISCONFIGURED')
      throw outage ? new HoldfastError('UNAVAILABLE', `${outage.message} (asking the sentinels)`) : errors[0]!
    }
  }

  // The user may have named only some of them, and a majority is one of all.
  private async withPeers(sentinel: Sentinel): Promise<Sentinel[]> {
    const { options } = await this.origin.template()
    const peers = await this.ask(sentinel, 'sentinels', list(fields))
    const addresses = peers.map((peer) => `${peer.get('ip')}:${peer.get('port')}`)
    return [sentinel, ...addresses.map((address) => translateAddress(options.natMap, address))]
  }

  private ask<Reply>(
    sentinel: Sentinel,
    subcommand: string,
    decode: Decoder<Reply>,
    options?: { isPartOfDial: boolean },
  ): Promise<Reply> {
    return askOnce(
      this.settings,
      this.dialSentinel(sentinel),
      this.closing.signal,
      (connection) => connection.call(defineCommand('sentinel', decode), [], [subcommand, this.origin.name]),
      options,
    )
  }

  private dialSentinel({ host, port = DEFAULT_SENTINEL_PORT, family }: Sentinel): Dial {
    return async (overrides) => {
      const template = await this.origin.template()
      const { sentinelUsername, sentinelPassword, sentinelTLS } = template.options
      return template.duplicate({
        ...overrides,
        ...withServerName({ host, tls: sentinelTLS }),
        sentinels: undefined,
        Connector: undefined,
        host,
        port,
        family: family ?? template.options.family,
        db: 0,
        username: sentinelUsername,
        password: sentinelPassword,
      })
    }
  }
}
