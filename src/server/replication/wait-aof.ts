import { defineServerCommand, type ServerCommandDefinition } from '../../engine/dispatch/server-command.js'
import { encodeCommand } from '../../engine/resp/encoder.js'
import { ReplyError } from '../../engine/resp/reply.js'
import type { Link } from '../network/network.js'
import { persistence } from '../persistence/index.js'
import { appendFsync } from '../persistence/settings.js'
import type { ServiceHost } from '../service.js'
import type { Feed } from './feed.js'
import type { Replication } from './replication.js'

const ON_REPLICA =
  'ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.'
const NO_LOG = 'ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.'

/** A replica's part: once its log has synced the stream up to `offset`, it tells the primary, as from Redis 7.2. */
export function reportFsync(server: ServiceHost, link: Link, offset: number): void {
  const watch = server.service(persistence)?.watchSync()
  function report(): void {
    if (watch!.isSynced())
      link.write(encodeCommand(['REPLCONF', 'ACK', String(offset), 'FACK', String(offset)]))
  }
  if (watch?.isSynced()) report()
  // With no fsync to come, the waits would pile up.
  else if (server.settings.get(appendFsync) !== 'no') watch?.wait(report)
}

/** A primary's record of how much of the stream each replica has synced. */
export class ReplicaFsyncs {
  private readonly offsets = new WeakMap<Feed, number>()
  private readonly listeners = new Set<() => void>()

  constructor(private readonly feeds: ReadonlyMap<unknown, Feed>) {}

  note(feed: Feed, offset: number): void {
    this.offsets.set(feed, Math.max(offset, this.offsets.get(feed) ?? -1))
    for (const listener of this.listeners) listener()
  }

  countAt(offset: number): number {
    return [...this.feeds.values()].filter((feed) => (this.offsets.get(feed) ?? -1) >= offset).length
  }

  /** Gives the function that ends the calls. */
  onNote(listener: () => void): () => void {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }
}

export function waitAofCommand(
  server: ServiceHost,
  replication: Replication,
  fsyncs: ReplicaFsyncs,
): ServerCommandDefinition {
  return defineServerCommand({
    name: 'waitaof',
    arity: 4,
    flags: ['blocking'],
    categories: ['connection'],
    tips: ['request_policy:all_shards', 'response_policy:agg_min'],
    run({ canBlock, session, suspend }, args) {
      const needsLocal = args.integerIn(0, 1) === 1
      const wanted = args.count()
      const timeoutMs = args.timeoutMs()
      if (replication.primary) throw new ReplyError(ON_REPLICA)
      const local = server.service(persistence)?.watchSync()
      if (needsLocal && local === undefined) throw new ReplyError(NO_LOG)

      const offset = replication.writtenOffset
      const counts = () => [Number(local?.isSynced() ?? false), fsyncs.countAt(offset)]
      const isMet = () => (!needsLocal || local!.isSynced()) && fsyncs.countAt(offset) >= wanted
      if (isMet() || !canBlock) return counts()

      function check(): void {
        if (isMet()) session.resume(counts())
        else if (needsLocal && !server.service(persistence)!.watchSync())
          session.resume(new ReplyError(NO_LOG))
      }
      const cancels = [fsyncs.onNote(check), local?.wait(() => server.engine.atomically(check))]
      if (wanted > 0) replication.askForAcknowledgements()
      return suspend({
        timeoutMs,
        timeoutReply: counts,
        cleanup: () => cancels.forEach((cancel) => cancel?.()),
      })
    },
  })
}
