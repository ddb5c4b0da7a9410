import type { Shared } from './host.js'
import type { Member } from './member.js'

const LONGEST_PING_INTERVAL_MS = 1000
/** For how many node timeouts a report of silence counts, and a verdict stands so that a replica can act on it. */
const VALIDITY = 2

/** Pings every node, and works out which have failed and whether this one is still with the majority. */
export class Detector {
  /** Has the next tick ping everyone, to spread word of a newcomer or a suspect. */
  hasNews = false
  private readonly startedAt: number
  private tickedAt: number

  constructor(private readonly shared: Shared) {
    this.startedAt = this.tickedAt = shared.host.now()
  }

  /**
   * Until when this node may serve: a node timeout from the pings that most primaries have vouched for. It is counted
   * from the sending, so it ends before they can agree that this node has failed.
   */
  get leaseEndsAt(): number {
    const { view, host } = this.shared
    const times = view.slots.holders.map((holder) => (holder === view.myself ? Infinity : holder.vouchedAt))
    return (times.sort((a, b) => (a < b ? 1 : -1))[view.quorum - 1] ?? Infinity) + host.timeoutMs()
  }

  tick(): void {
    const { view, host } = this.shared
    const now = host.now()
    const timeoutMs = host.timeoutMs()
    // After a stall of this process, the pongs may be lying unread.
    const hasStalled = now - this.tickedAt > timeoutMs / 2
    this.tickedAt = now
    for (const member of view.others) {
      if (hasStalled) member.awaitedSince = undefined
      const awaitedSince = member.awaitedSince ?? now
      if (now - Math.max(awaitedSince, member.redialledAt) > timeoutMs / 2) {
        member.redialledAt = now
        host.redial(member.bus)
      }
      if (now - awaitedSince > timeoutMs && member.health === 'ok') {
        member.health = 'suspected'
        this.hasNews = true
      }
      this.judge(member)
    }
    const intervalMs = this.hasNews ? 0 : Math.min(timeoutMs / 4, LONGEST_PING_INTERVAL_MS)
    this.hasNews = false
    for (const member of view.others) if (now - member.pingedAt >= intervalMs) this.ping(member)
  }

  ping(member: Member): void {
    const at = (member.pingedAt = this.shared.host.now())
    member.awaitedSince ??= at
    this.shared.tell(member, { type: 'ping', at })
  }

  hearPong(member: Member, pong: { at: number; vouches: boolean }): void {
    const { view, host } = this.shared
    const now = host.now()
    // The ping of an earlier run was timed on another clock.
    if (pong.at < this.startedAt || pong.at > now) return
    member.pongAt = now
    member.awaitedSince = undefined
    if (pong.vouches) member.vouchedAt = Math.max(member.vouchedAt, pong.at)
    if (member.health === 'suspected') member.health = 'ok'
    if (member.health === 'ok') return

    const mayBeReplaced = view.slots.isHolder(member) && view.replicasOf(member).length > 0
    if (mayBeReplaced && now - member.failedAt <= VALIDITY * host.timeoutMs()) return
    view.edit(member, { health: 'ok' })
    host.log(`${member.id} is back`)
  }

  hearReports(reporter: Member, unreachable: readonly string[]): void {
    for (const member of this.shared.view.others) {
      if (unreachable.includes(member.id)) member.reports.set(reporter, this.shared.host.now())
      else member.reports.delete(reporter)
      this.judge(member)
    }
  }

  /** How many other primaries have lately reported that they cannot reach the member. */
  countReports(member: Member): number {
    const { view, host } = this.shared
    const since = host.now() - VALIDITY * host.timeoutMs()
    return [...member.reports].filter(([reporter, at]) => at >= since && view.slots.isHolder(reporter)).length
  }

  markFailed(member: Member): void {
    const { view, host } = this.shared
    if (member.health === 'failed' || member === view.myself) return
    view.edit(member, { health: 'failed' })
    member.failedAt = host.now()
    host.log(`Most primaries cannot reach ${member.id}`)
  }

  private judge(member: Member): void {
    const { view } = this.shared
    if (member.health !== 'suspected') return
    if (this.countReports(member) + Number(view.slots.isHolder(view.myself)) < view.quorum) return
    this.markFailed(member)
    for (const other of view.others) this.shared.tell(other, { type: 'fail', id: member.id })
  }
}
