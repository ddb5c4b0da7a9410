import { answersOf, askOnce } from '../connection/ask-once.js'
import { integer, text, tuple } from '../replies.js'
import { defineCommand } from '../script.js'
import type { Settings } from '../settings.js'
import type { ClusterDirectory } from './cluster-directory.js'
import type { FailoverObservers } from './replicas.js'

const CLUSTER = defineCommand('cluster', text)
const TIME = defineCommand('time', tuple(integer, integer))

/** The other primaries of a cluster, whose votes a replica needs. */
export class ClusterObservers implements FailoverObservers {
  constructor(
    private readonly settings: Settings,
    private readonly directory: ClusterDirectory,
    private readonly primary: string,
    private readonly closing: AbortSignal,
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
      this.closing,
      (connection) => Promise.all([connection.call(CLUSTER, [], ['nodes']), connection.call(TIME)]),
    )
    for (const line of nodes.trim().split('\n')) {
      const [, address = '', flags, , , pongReceived] = line.split(' ')
      const [, ip, port, hostname] = /^(.*):(\d+)@\d+,?([^,]*)/.exec(address) ?? []
      const isPrimary = [ip, hostname].some(
        (host) => this.directory.nameOf(`${host}:${port}`) === this.primary,
      )
      if (isPrimary && flags === 'master') {
        return seconds * 1000 + microseconds / 1000 - Number(pongReceived)
      }
    }
    return Infinity
  }
}
