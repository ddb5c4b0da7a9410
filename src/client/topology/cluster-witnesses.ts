import { answersOf, askOnce } from '../connection/ask-once.js'
import type { Settings } from '../settings.js'
import type { ClusterDirectory } from './cluster-directory.js'
import type { Witnesses } from './replicas.js'

export class ClusterWitnesses implements Witnesses {
  constructor(
    private readonly settings: Settings,
    private readonly directory: ClusterDirectory,
    private readonly primary: string,
  ) {}

  knowOfReplicas(): Promise<boolean> {
    return Promise.resolve(this.directory.hasReplicas(this.primary))
  }

  // A replica needs the votes of most primaries, so half of them, with the primary itself, can rule that out.
  async haveHeardFromPrimary(withinMs: number): Promise<boolean> {
    const { primaries } = this.directory
    const others = primaries.filter((node) => node !== this.primary)
    const silences = await answersOf(others.map((node) => this.silenceSeenBy(node)))
    return 1 + silences.filter((silenceMs) => silenceMs < withinMs).length >= primaries.length / 2
  }

  /** How long ago, on its own clock, the node last had a sign of life from the primary. */
  private async silenceSeenBy(node: string): Promise<number> {
    const [nodes, [seconds, microseconds]] = await askOnce(
      this.settings,
      this.directory.dial(node),
      (redis) => Promise.all([redis.cluster('NODES'), redis.time()]),
    )
    for (const line of String(nodes).trim().split('\n')) {
      const [, address = '', flags, , , pongReceived] = line.split(' ')
      const [, ip, port, hostname] = /^(.*):(\d+)@\d+,?([^,]*)/.exec(address) ?? []
      const isPrimary = [ip, hostname].some(
        (host) => this.directory.nameOf(`${host}:${port}`) === this.primary,
      )
      if (isPrimary && flags === 'master') {
        return Number(seconds) * 1000 + Number(microseconds) / 1000 - Number(pongReceived)
      }
    }
    return Infinity
  }
}
