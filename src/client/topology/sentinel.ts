import type { Redis, RedisOptions, SentinelAddress } from 'ioredis'
import type { InfoFields } from '../../base/info-text.js'
import { answersOf, askOnce } from '../connection/ask-once.js'
import type { Settings } from '../settings.js'
import { translateAddress } from './nat-map.js'
import type { Witnesses } from './replicas.js'

const DEFAULT_SENTINEL_PORT = 26379
const SENTINEL_REDIAL_MS = 1000

/** Follow a promotion as soon as it is announced, and let no silent sentinel hold up a dial. */
export function sentinelOverrides({ timeoutMs }: Settings): RedisOptions {
  return {
    role: 'master',
    failoverDetector: true,
    sentinelRetryStrategy: () => null,
    sentinelReconnectStrategy: () => SENTINEL_REDIAL_MS,
    sentinelCommandTimeout: timeoutMs,
  }
}

type Fields = Map<string, string>

function fieldsOf(reply: unknown): Fields {
  const flat = reply as string[]
  return new Map(flat.flatMap((name, index) => (index % 2 === 0 ? [[name, flat[index + 1]!]] : [])))
}

export class SentinelWitnesses implements Witnesses {
  constructor(
    private readonly settings: Settings,
    private readonly template: Redis,
    private readonly primaryInfo: () => InfoFields | undefined,
  ) {}

  async knowOfReplicas(): Promise<boolean> {
    const replicas = await Promise.any(this.given().map((sentinel) => this.list(sentinel, 'replicas')))
    return replicas.some((replica) => !replica.get('flags')?.includes('s_down'))
  }

  async haveHeardFromPrimary(withinMs: number): Promise<boolean> {
    const sentinels = await Promise.any(this.given().map((sentinel) => this.withPeers(sentinel)))
    const views = await answersOf(sentinels.map((sentinel) => this.ask(sentinel, 'master').then(fieldsOf)))
    const vouching = views.filter(
      (view) =>
        view.get('runid') === this.primaryInfo()?.get('run_id') &&
        view.get('flags') === 'master' &&
        Number(view.get('last-ok-ping-reply')) < withinMs,
    )
    return vouching.length > sentinels.length / 2
  }

  private given(): Partial<SentinelAddress>[] {
    return this.template.options.sentinels!
  }

  // The user may have named only some of them, and a majority is one of all.
  private async withPeers(sentinel: Partial<SentinelAddress>): Promise<Partial<SentinelAddress>[]> {
    const { natMap } = this.template.options
    const peers = await this.list(sentinel, 'sentinels')
    const addresses = peers.map((peer) => `${peer.get('ip')}:${peer.get('port')}`)
    return [sentinel, ...addresses.map((address) => translateAddress(natMap, address))]
  }

  private async list(sentinel: Partial<SentinelAddress>, subcommand: string): Promise<Fields[]> {
    return ((await this.ask(sentinel, subcommand)) as unknown[]).map(fieldsOf)
  }

  private ask({ host, port }: Partial<SentinelAddress>, subcommand: string): Promise<unknown> {
    const { name, sentinelUsername, sentinelPassword, sentinelTLS } = this.template.options
    const options: RedisOptions = {
      sentinels: undefined,
      Connector: undefined,
      host,
      port: port ?? DEFAULT_SENTINEL_PORT,
      db: 0,
      username: sentinelUsername,
      password: sentinelPassword,
      tls: sentinelTLS,
    }
    return askOnce(
      this.settings,
      (overrides) => this.template.duplicate({ ...overrides, ...options }),
      (redis) => redis.call('sentinel', subcommand, name!),
    )
  }
}
