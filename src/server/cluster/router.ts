import { slotOfBytes } from '../../base/key-slot.js'
import { type AdmissionRequest, Redirection } from '../../engine/dispatch/admission.js'
import { Flag } from '../../engine/dispatch/command.js'
import type { Engine } from '../../engine/engine.js'
import { push, ReplyError } from '../../engine/resp/reply.js'
import type { Settings } from '../../engine/settings/settings.js'
import type { Member } from './protocol/member.js'
import type { View } from './protocol/view.js'
import type { ReplyFence } from './reply-fence.js'
import * as setting from './settings.js'

const CROSS_SLOT = "CROSSSLOT Keys in request don't hash to the same slot"
const UNSTABLE = 'TRYAGAIN Multiple keys request during rehashing of slot'
const UNSERVED = 'CLUSTERDOWN Hash slot not served'
const DOWN = 'CLUSTERDOWN The cluster is down'
const DOWN_FOR_WRITES = 'CLUSTERDOWN The cluster is down and only accepts read commands'

const IN_SCRIPT = new Map([
  [DOWN, 'ERR Script attempted to execute a command while the cluster is down'],
  [DOWN_FOR_WRITES, 'ERR Script attempted to execute a write command while the cluster is down and readonly'],
])
const NOT_LOCAL = 'ERR Script attempted to access a non local key in a cluster node'
const NOT_ONE_SLOT = 'ERR Script attempted to access keys that do not hash to the same slot'

/** The host that clients are told. `null` means the one that they asked. */
export function endpointOf(settings: Settings, member: Member): string | null {
  const type = settings.get(setting.endpointType)
  if (type === 'ip') return member.host
  return type === 'hostname' ? member.hostname || '?' : null
}

/** Decides whether this node may serve a command's keys, and otherwise where the client is to go. */
export class Router {
  /** Of the client's command that is running. A script is never cut off halfway by the end of the lease. */
  private wasUp = false
  private slot: number | undefined

  constructor(
    private readonly engine: Engine,
    private readonly view: View,
    private readonly isUp: () => boolean,
    private readonly fence: ReplyFence,
  ) {}

  check(request: AdmissionRequest): ReplyError | undefined {
    const { session, command, argv, origin } = request
    const queued = command.name === 'exec' ? session.transaction?.queued : undefined
    const keys = queued?.flatMap((each) => each.command.keysOf(each.argv)) ?? command.keysOf(argv)
    const slot = keys.length > 0 ? slotOfBytes(keys[0]!) : undefined
    if (origin === 'script') return slot === undefined ? undefined : this.checkScriptCall(request, keys, slot)
    this.wasUp = this.isUp()
    this.slot = slot
    if (!this.wasUp) this.fence.noticeLapse()
    const refusal = slot === undefined ? undefined : this.refusalOf(request, keys, slot)
    return refusal === undefined ? undefined : new Redirection(refusal)
  }

  /** Sends away the clients that wait for keys or shard channels which this node no longer serves. */
  dismissWaiters(): void {
    const { engine, view } = this
    for (const [key, waiters] of [...engine.keyspace.databases[0]!.waiters]) {
      const slot = slotOfBytes(key)
      for (const { session } of [...waiters]) {
        const readsHere =
          session.readOnly && !(session.lastCommand!.flags & Flag.write) && this.isInShard(slot)
        const isHere = view.slots.ownerOf(slot) === view.myself || view.importing.has(slot) || readsHere
        if (!this.isUp()) session.resume(new ReplyError(DOWN))
        else if (!isHere) session.resume(new ReplyError(this.movedTo(slot)))
      }
    }
    for (const [channel, sessions] of [...engine.pubsub.shard.byName]) {
      if (this.isInShard(slotOfBytes(channel))) continue
      for (const session of [...sessions]) {
        engine.pubsub.unsubscribe(session, 'shard', channel)
        session.send(push(['sunsubscribe', channel, engine.pubsub.countOf(session, 'shard')]))
      }
    }
  }

  private checkScriptCall(request: AdmissionRequest, keys: string[], slot: number): ReplyError | undefined {
    const refusal = this.refusalOf(request, keys, slot)
    if (refusal !== undefined) return new ReplyError(IN_SCRIPT.get(refusal) ?? NOT_LOCAL)
    // Only a script with a shebang is held to one slot.
    if (this.engine.scripts.running?.flags?.has('allow-cross-slot-keys') !== false) return undefined
    return (this.slot ??= slot) === slot ? undefined : new ReplyError(NOT_ONE_SLOT)
  }

  private refusalOf(
    { session, command, flags }: AdmissionRequest,
    keys: string[],
    slot: number,
  ): string | undefined {
    const { view, engine } = this
    const owner = view.slots.ownerOf(slot)
    if (owner === undefined) return UNSERVED
    for (let at = 1; at < keys.length; at++) if (slotOfBytes(keys[at]!) !== slot) return CROSS_SLOT

    const isChannel = command.group === 'pubsub'
    const writes = (flags & Flag.write) !== 0
    if (this.wasUp) this.fence.noteServed(session)
    else {
      if (!engine.settings.get(isChannel ? setting.allowsShardChannelsWhenDown : setting.allowsReadsWhenDown))
        return DOWN
      if (writes) return DOWN_FOR_WRITES
    }

    const target = owner === view.myself ? view.migrating.get(slot) : undefined
    if (target || view.importing.has(slot)) {
      if (command.name === 'migrate') return undefined
      const missing = isChannel ? 0 : keys.filter((key) => !session.context.db.isLive(key)).length
      if (target && missing > 0) return missing < keys.length ? UNSTABLE : this.redirect('ASK', slot, target)
      if (!target && (session.asking || flags & Flag.asking)) {
        return missing > 0 && keys.some((key) => key !== keys[0]) ? UNSTABLE : undefined
      }
    }
    if (owner === view.myself) return undefined
    return (session.readOnly || isChannel) && !writes && this.isInShard(slot) ? undefined : this.movedTo(slot)
  }

  private isInShard(slot: number): boolean {
    return this.view.slots.ownerOf(slot) === this.view.leaderOf(this.view.myself)
  }

  private movedTo(slot: number): string {
    const owner = this.view.slots.ownerOf(slot)
    return owner ? this.redirect('MOVED', slot, owner) : UNSERVED
  }

  private redirect(kind: 'MOVED' | 'ASK', slot: number, member: Member): string {
    return `${kind} ${slot} ${endpointOf(this.engine.settings, member) ?? ''}:${member.port}`
  }
}
