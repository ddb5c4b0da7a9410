import type { Address } from '../../network/network.js'
import { Candidacy, MANUAL_FAILOVER_MS } from './candidacy.js'
import { acceptClaim, breakTie, hearOfClaim, overrulers } from './claims.js'
import { Detector } from './detector.js'
import type { Host, Shared } from './host.js'
import type { Member } from './member.js'
import type { Body, Header, Message } from './messages.js'
import { Roster } from './roster.js'
import { areEqual } from './slot-map.js'
import type { View } from './view.js'
import { Voter } from './voter.js'

/** The two ends of the link that a message came on. */
export interface Route {
  readonly remoteHost: string
  readonly localHost: string
}

/**
 * One node's part in the cluster protocol, with no socket, file or timer. Each input is a step, which ends by saving the
 * view and only then sending: nobody hears of a vote or an epoch that a restart could forget.
 */
export class Machine implements Shared {
  readonly roster = new Roster(this)
  readonly candidacy = new Candidacy(this)
  readonly detector: Detector
  private readonly voter = new Voter(this)
  private outbox: [Address, Body][] = []
  private savedVersion = -1
  private announced: Pick<Header, 'primaryId' | 'epoch' | 'claim'> | undefined
  private writeHold: { until: number; release: () => void } | undefined

  constructor(
    readonly view: View,
    readonly host: Host,
  ) {
    this.detector = new Detector(this)
    for (const member of view.others) member.failedAt = host.now()
  }

  /** To be called several times in each node timeout. */
  tick(): void {
    this.step(() => {
      this.roster.tick()
      for (const [token, { bus }] of this.roster.meetings) this.outbox.push([bus, { type: 'meet', token }])
      this.detector.tick()
    })
  }

  receive({ from, body }: Message, { remoteHost, localHost }: Route): void {
    this.step(() => {
      const { view, roster } = this
      const endpoint = { host: from.host || remoteHost, port: from.port, busPort: from.busPort }
      const isIntroduced =
        body.type === 'meet' || (body.type === 'welcome' && roster.meetings.delete(body.token))
      const sender =
        view.members.get(from.id) ?? (isIntroduced ? roster.admit({ id: from.id, ...endpoint }) : undefined)
      if (sender === undefined || sender === view.myself) return

      if (isIntroduced || view.myself.host === '')
        view.edit(view.myself, { host: this.host.fixedHost() || localHost })
      view.edit(sender, { ...endpoint, hostname: from.hostname, refusesFailover: from.refusesFailover })
      this.readHeader(sender, from)
      this.readBody(sender, from, body)
      if (isIntroduced) this.detector.hasNews = true
    })
  }

  meet(bus: Address): void {
    this.outbox.push([bus, { type: 'meet', token: this.roster.beginMeeting(bus) }])
  }

  /** Runs an input, such as an operator's change to the view, and all that follows from it. */
  step<T>(input: () => T): T {
    const result = input()
    this.candidacy.advance()
    if (this.writeHold && (!this.view.myself.isPrimary || this.host.now() > this.writeHold.until)) {
      this.writeHold.release()
      this.writeHold = undefined
    }
    this.announceChanges()
    this.flush()
    return result
  }

  tell(member: Member, body: Body): void {
    this.outbox.push([member.bus, body])
  }

  private readHeader(sender: Member, header: Header): void {
    const { view } = this
    view.seeEpoch(header.currentEpoch)
    sender.offset = header.offset
    for (const contact of header.reachable) this.roster.hearOf(contact)
    // A third node may have brought later news of the sender than this is.
    if (header.epoch >= sender.epoch) {
      view.edit(sender, { primaryId: header.primaryId })
      if (sender.isPrimary) acceptClaim(this, sender, header.claim)
      else {
        if (header.claim.id === header.primaryId) hearOfClaim(this, header.claim)
        acceptClaim(this, sender, { id: sender.id, epoch: header.epoch, slots: [] })
      }
    }
    const primarysPrimary = view.myself.primaryId === sender.id ? view.primaryOf(sender) : undefined
    if (primarysPrimary?.isPrimary) view.follow(primarysPrimary)
    this.detector.hearReports(sender, header.unreachable)
  }

  private readBody(sender: Member, header: Header, body: Body): void {
    const { view, detector } = this
    switch (body.type) {
      case 'meet':
        return this.tell(sender, { type: 'welcome', token: body.token })
      case 'ping': {
        const vouches = this.correct(sender, header) && sender.health !== 'failed'
        this.tell(sender, { type: 'pong', at: body.at, vouches })
        // It ignored any ping that came before it knew this node.
        if (sender.pongAt === undefined) detector.ping(sender)
        return
      }
      case 'pong':
        detector.hearPong(sender, body)
        // Unvouched for, this node may have been replaced, and a new epoch would win its old slots back.
        if (body.vouches && sender.isPrimary && header.claim.slots.length > 0) breakTie(view, sender)
        return
      case 'update':
        return hearOfClaim(this, body.claim)
      case 'fail':
        return view.members.has(body.id) ? detector.markFailed(view.members.get(body.id)!) : undefined
      case 'ask-vote':
        return this.voter.consider(sender, header.claim, body)
      case 'vote':
        return this.candidacy.hearVote(sender, body.epoch)
      case 'ask-pause':
        return this.pauseFor(sender, body.at)
      case 'paused':
        return this.candidacy.hearPaused(sender, body.at)
    }
  }

  /** Tells the sender of the claims that overrule its own. Gives whether there are none. */
  private correct(sender: Member, { claim }: Header): boolean {
    const newer = overrulers(this.view, claim)
    for (const holder of newer) this.tell(sender, { type: 'update', claim: this.view.claimOf(holder) })
    return newer.length === 0
  }

  private pauseFor(replica: Member, at: number): void {
    const { view, host } = this
    if (replica.primaryId !== view.myself.id) return
    // Twice the replica's time, so that a win in its last moment is heard of before writes go on.
    const until = host.now() + 2 * MANUAL_FAILOVER_MS
    this.writeHold = { until, release: this.writeHold?.release ?? host.holdWrites() }
    this.tell(replica, { type: 'paused', at })
  }

  /** Pings everyone if this node's role or slots have changed, and otherwise those who are new. */
  private announceChanges(): void {
    const { view, announced } = this
    const { primaryId, epoch } = view.myself
    const claim = view.claimOf(view.myself)
    const isSame =
      announced?.epoch === epoch &&
      announced.primaryId === primaryId &&
      areEqual(announced.claim.slots, claim.slots)
    this.announced = { primaryId, epoch, claim }
    for (const member of view.others) if (!isSame || member.pingedAt === -Infinity) this.detector.ping(member)
  }

  private flush(): void {
    const { view, host, outbox } = this
    this.outbox = []
    // A node that cannot save falls silent, and the cluster deals with it as with a dead one.
    if (view.version !== this.savedVersion && !host.save()) return
    this.savedVersion = view.version
    if (outbox.length === 0) return
    const from = this.header()
    for (const [to, body] of outbox) host.send(to, { from, body })
  }

  private header(): Header {
    const { view, host } = this
    const { id, port, busPort, hostname, primaryId, epoch, refusesFailover } = view.myself
    return {
      id,
      host: host.fixedHost(),
      port,
      busPort,
      hostname,
      primaryId,
      epoch,
      currentEpoch: view.currentEpoch,
      offset: host.offset(),
      refusesFailover,
      claim: view.claimOf(view.leaderOf(view.myself)),
      unreachable: view.others.filter(({ health }) => health !== 'ok').map((member) => member.id),
      reachable: this.roster.contacts(),
    }
  }
}
