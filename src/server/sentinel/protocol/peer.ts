import type { Reply } from '../../../engine/resp/reply.js'
import type { Address } from '../../network/network.js'
import type { Vote } from './election.js'
import type { Group } from './group.js'
import { Instance } from './instance.js'

/** After so many periods of asking, an answer no longer counts. */
const ANSWER_LIFETIME = 5

/** Another sentinel of the same group, and what it last said of the primary. */
export class Peer extends Instance {
  readonly kind = 'sentinel'
  readonly name: string
  helloAt: number
  vote: Vote = { leader: undefined, epoch: 0 }

  private saidDownAt = -Infinity
  private askedAt = -Infinity

  constructor(
    group: Group,
    address: Address,
    readonly runId: string,
  ) {
    super(group, address)
    this.name = runId
    this.helloAt = group.now
  }

  get saysPrimaryIsDown(): boolean {
    return this.group.now - this.saidDownAt <= ANSWER_LIFETIME * this.group.timings['ask-period']
  }

  /** Asks whether the primary is down and, with an `electionEpoch`, for a vote in it. */
  askIfDue(electionEpoch: number | undefined): void {
    const { now, timings, primary, sentinel } = this.group
    if (!this.isReachable || now - this.askedAt < timings['ask-period']) return
    this.askedAt = now
    const { host, port } = sentinel.shown(primary.address)
    const ballot = electionEpoch === undefined ? [sentinel.epoch, '*'] : [electionEpoch, sentinel.id]
    this.request(['SENTINEL', 'is-master-down-by-addr', ...[host, port, ...ballot].map(String)], (reply) => {
      if (this.group.primary === primary) this.takeAnswer(reply)
    })
  }

  askSoon(): void {
    this.askedAt = -Infinity
  }

  forgetAnswer(): void {
    this.saidDownAt = this.askedAt = -Infinity
  }

  protected login(): { user: string; password: string } {
    const { options, ownPassword } = this.group.sentinel
    return options.password === '' ? { user: '', password: ownPassword } : options
  }

  private takeAnswer(reply: Reply): void {
    const [isDown, leader, epoch] = Array.isArray(reply) ? (reply as Reply[]) : []
    if (typeof leader !== 'string' || typeof epoch !== 'number') return
    this.saidDownAt = isDown === 1 ? this.group.now : -Infinity
    if (leader !== '*') this.vote = { leader, epoch }
  }
}
