import { bestReplica } from './choice.js'
import type { DataNode } from './data-node.js'
import type { Group } from './group.js'

/** As SENTINEL MASTER spells them. */
type Stage = 'wait_start' | 'select_slave' | 'wait_promotion' | 'reconf_slaves'
type Progress = 'reconf_sent' | 'reconf_inprog' | 'reconf_done'

const FRESH_INFO_WAIT_MS = 1000

/** One attempt to replace a primary: win the epoch, choose a replica, promote it, and point the others at it. */
export class Failover {
  stage: Stage = 'wait_start'
  chosen: DataNode | undefined
  readonly epoch: number
  readonly repointed = new Map<DataNode, { progress: Progress; sentAt: number }>()

  private stageSince: number
  /** The INFO that each replica was asked for after the election. */
  private readonly awaitedInfos = new Map<DataNode, number>()

  /** One that `isForced` needs nobody's agreement. */
  constructor(
    private readonly group: Group,
    readonly isForced: boolean,
  ) {
    this.epoch = group.election.stand()
    this.stageSince = group.now
  }

  /** The new primary, from the moment that it has taken the role. */
  get promoted(): DataNode | undefined {
    return this.stage === 'reconf_slaves' ? this.chosen : undefined
  }

  /** Whether the next step waits for news from this replica. */
  awaits(replica: DataNode): boolean {
    if (replica === this.chosen) return this.stage === 'wait_promotion'
    return (this.repointed.get(replica)?.progress ?? 'reconf_done') !== 'reconf_done'
  }

  step(): void {
    if (this.stage === 'wait_start') this.awaitVotes()
    if (this.stage === 'select_slave') this.choose()
    if (this.stage === 'wait_promotion') this.awaitPromotion(this.chosen!)
    if (this.stage === 'reconf_slaves') this.repointReplicas(this.chosen!)
  }

  private get stageMs(): number {
    return this.group.now - this.stageSince
  }

  private get isOverdue(): boolean {
    return this.stageMs > this.group.options.failoverTimeoutMs
  }

  private enter(stage: Stage): void {
    this.stage = stage
    this.stageSince = this.group.now
  }

  private abort(reason: string): void {
    this.group.primary.emit(`-failover-abort-${reason}`)
    this.group.failover = undefined
  }

  private awaitVotes(): void {
    const { election, primary, replicas, timings } = this.group
    if (!this.isForced && !election.hasWon(this.epoch)) {
      const isSplit = election.isSplit(this.epoch)
      if (isSplit) election.retryAfterSplit()
      if (isSplit || this.isOverdue || this.stageMs > timings['election-timeout']) this.abort('not-elected')
      return
    }
    primary.emit('+elected-leader')
    primary.emit('+failover-state-select-slave')
    this.enter('select_slave')
    // An older offset could favour a replica that lacks the last acknowledged writes.
    for (const replica of replicas.filter(({ isReachable, isDown }) => isReachable && !isDown)) {
      replica.askForInfo()
      this.awaitedInfos.set(replica, replica.infosAsked)
    }
  }

  private choose(): void {
    const isAwaited = ([replica, info]: [DataNode, number]) =>
      replica.isReachable && replica.infosAnswered < info
    if (this.stageMs < FRESH_INFO_WAIT_MS && [...this.awaitedInfos].some(isAwaited)) return
    const chosen = bestReplica(this.group)
    if (chosen === undefined) return this.abort('no-good-slave')
    this.chosen = chosen
    chosen.emit('+selected-slave')
    chosen.emit('+failover-state-send-slaveof-noone')
    chosen.order(undefined)
    chosen.askForInfo()
    chosen.emit('+failover-state-wait-promotion')
    this.enter('wait_promotion')
  }

  private awaitPromotion(chosen: DataNode): void {
    if (chosen.role !== 'master') return this.isOverdue ? this.abort('slave-timeout') : undefined
    this.enter('reconf_slaves')
    this.group.configEpoch = this.epoch
    this.group.sentinel.save()
    chosen.emit('+promoted-slave')
    this.group.primary.emit('+failover-state-reconf-slaves')
    for (const instance of this.group.instances) instance.greetSoon()
  }

  private repointReplicas(promoted: DataNode): void {
    const { primary, replicas, options } = this.group
    for (const replica of this.repointed.keys()) this.trackProgress(replica, promoted)
    const others = replicas.filter((replica) => replica !== promoted && !replica.isDown)
    const untold = others.filter((replica) => replica.isReachable && !this.repointed.has(replica))
    const syncing = others.filter((replica) => this.awaits(replica)).length
    const isDone = others.every((replica) => this.repointed.get(replica)?.progress === 'reconf_done')

    if (!isDone && !this.isOverdue && !promoted.isDown) {
      for (const replica of untold.slice(0, Math.max(0, options.parallelSyncs - syncing))) {
        this.repoint(replica, promoted, '+slave-reconf-sent')
      }
      return
    }
    if (!isDone && this.isOverdue) {
      primary.emit('+failover-end-for-timeout')
      for (const replica of untold) this.repoint(replica, promoted, '+slave-reconf-sent-be')
    }
    // Also if the new primary is down by now: only as the group's primary can it be replaced in turn.
    primary.emit('+failover-end')
    this.group.switchTo(promoted.address)
  }

  private repoint(replica: DataNode, promoted: DataNode, event: string): void {
    replica.order(promoted)
    replica.askForInfo()
    this.repointed.set(replica, { progress: 'reconf_sent', sentAt: this.group.now })
    replica.emit(event)
  }

  private trackProgress(replica: DataNode, promoted: DataNode): void {
    const entry = this.repointed.get(replica)!
    const advance = (progress: Progress, event: string) => {
      entry.progress = progress
      replica.emit(event)
    }
    if (entry.progress === 'reconf_sent') {
      const isLate = this.group.now - entry.sentAt > this.group.timings['slave-reconf-timeout']
      if (replica.follows(promoted)) advance('reconf_inprog', '+slave-reconf-inprog')
      else if (isLate) advance('reconf_done', '-slave-reconf-sent-timeout')
    }
    if (entry.progress === 'reconf_inprog' && replica.report?.isLinkUp)
      advance('reconf_done', '+slave-reconf-done')
  }
}
