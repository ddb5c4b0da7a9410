import { randomBelow } from '../../../base/random.js'
import type { Address } from '../../network/network.js'
import type { Shared } from './host.js'
import type { Member } from './member.js'
import type { Contact } from './messages.js'

const BAN_MS = 60_000
const SHORTEST_MEETING_MS = 1000
const MOST_CONTACTS = 16
/** The size that the Redis Cluster specification is meant for. */
export const MOST_MEMBERS = 1000

/** Who belongs to the cluster. A node joins by CLUSTER MEET, and the others learn of it by gossip. */
export class Roster {
  /** The meetings that have had no welcome yet, by their tokens. */
  readonly meetings = new Map<string, { bus: Address; startedAt: number }>()
  private readonly bannedUntil = new Map<string, number>()

  constructor(private readonly shared: Shared) {}

  /** Gives the token of the new meeting. */
  beginMeeting(bus: Address): string {
    const { host } = this.shared
    const token = host.random.hex(16)
    this.meetings.set(token, { bus, startedAt: host.now() })
    return token
  }

  admit({ id, ...endpoint }: Contact): Member | undefined {
    const { view } = this.shared
    if (view.members.size >= MOST_MEMBERS) return undefined
    this.bannedUntil.delete(id)
    return Object.assign(view.add(id), {
      host: endpoint.host,
      port: endpoint.port,
      busPort: endpoint.busPort,
    })
  }

  /** Gossip cannot bring the node back for a minute, which is the time to make the others forget it too. */
  forget(member: Member): void {
    this.shared.view.remove(member)
    this.bannedUntil.set(member.id, this.shared.host.now() + BAN_MS)
  }

  hearOf(contact: Contact): void {
    const { view } = this.shared
    const { id, host, port, busPort } = contact
    const member = view.members.get(id)
    if (member === undefined && !this.bannedUntil.has(id)) this.admit(contact)
    // It may have moved while this node did too, so that neither can tell the other.
    else if (member && member.health !== 'ok') view.edit(member, { host, port, busPort })
  }

  /** Some of the nodes that this one can reach. */
  contacts(): Contact[] {
    const { view, host } = this.shared
    const reachable = view.others.filter(({ health }) => health === 'ok')
    while (reachable.length > MOST_CONTACTS) reachable.splice(randomBelow(host.random, reachable.length), 1)
    return reachable.map(({ id, host, port, busPort }) => ({ id, host, port, busPort }))
  }

  tick(): void {
    const { host } = this.shared
    const now = host.now()
    for (const [id, until] of this.bannedUntil) if (now > until) this.bannedUntil.delete(id)
    for (const [token, { bus, startedAt }] of this.meetings) {
      if (now - startedAt <= Math.max(host.timeoutMs(), SHORTEST_MEETING_MS)) continue
      this.meetings.delete(token)
      host.redial(bus)
      host.log(`No node answered CLUSTER MEET on bus port ${bus.port} of ${bus.host}`)
    }
  }
}
