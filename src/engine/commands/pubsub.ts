import { defineHelp, type FlagName } from '../dispatch/command.js'
import { defineServerCommand } from '../dispatch/server-command.js'
import { allKeys, firstKey, flagged } from '../dispatch/keys.js'
import { Target } from '../effects.js'
import { subcommandSyntaxError } from '../errors.js'
import { compileGlob } from '../glob.js'
import { push, ReplyError, sequence } from '../resp/reply.js'
import type { SubscriptionKind } from '../session/pubsub.js'
import { weighedPattern } from './pattern.js'

const flags: FlagName[] = ['pubsub', 'loading', 'stale']

// Shard channels are routed by slot, as keys are.
const routed = (kind: SubscriptionKind, spec = allKeys) => (kind === 'shard' ? flagged(spec, 'not_key') : [])

function defineSubscribe(name: string, kind: SubscriptionKind) {
  return defineServerCommand({
    name,
    arity: -2,
    flags: [...flags, 'noscript'],
    keys: routed(kind),
    run({ canBlock, engine: { pubsub }, session }, args) {
      if (kind === 'shard' && !canBlock)
        throw new ReplyError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
      const names = args.rest()
      pubsub.requireRoom(session, kind, names)
      const confirmations = names.map((each) => {
        pubsub.subscribe(session, kind, each)
        return push([name, each, pubsub.countOf(session, kind)])
      })
      return sequence(confirmations)
    },
  })
}

function defineUnsubscribe(name: string, kind: SubscriptionKind) {
  return defineServerCommand({
    name,
    arity: -1,
    flags: [...flags, 'noscript'],
    keys: routed(kind),
    run({ engine: { pubsub }, session }, args) {
      const names = args.done ? [...(pubsub[kind].bySession.get(session) ?? [null])] : args.rest()
      const confirmations = names.map((each) => {
        if (each !== null) pubsub.unsubscribe(session, kind, each)
        return push([name, each, pubsub.countOf(session, kind)])
      })
      return sequence(confirmations)
    },
  })
}

function definePublish(name: string, kind: 'channel' | 'shard') {
  return defineServerCommand({
    name,
    arity: 3,
    flags: [...flags, 'fast', 'may_replicate'],
    keys: routed(kind, firstKey),
    run({ engine: { keyspace, mode, pubsub }, propagate }, args) {
      const channel = args.string()
      const message = args.string()
      // In a cluster the bus reaches the replicas.
      if (mode === 'standalone') propagate(args.argv, Target.replicas)
      else keyspace.undo.whenCommitted(() => pubsub.onPublish?.(channel, message, kind === 'shard'))
      return kind === 'shard' ? pubsub.publishShard(channel, message) : pubsub.publish(channel, message)
    },
  })
}

function defineChannels(name: string, kind: SubscriptionKind) {
  return defineServerCommand({
    name,
    arity: -2,
    flags,
    run({ engine: { pubsub }, memory }, args) {
      if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
      const channels = [...pubsub[kind].byName.keys()]
      return args.done ? channels : channels.filter(compileGlob(weighedPattern(memory, args.string())))
    },
  })
}

function defineNumsub(name: string, kind: SubscriptionKind) {
  return defineServerCommand({
    name,
    arity: -2,
    flags,
    run: ({ engine: { pubsub } }, args) =>
      args.rest().flatMap((channel) => [channel, pubsub[kind].byName.get(channel)?.size ?? 0]),
  })
}

export const subscribe = defineSubscribe('subscribe', 'channel')
export const psubscribe = defineSubscribe('psubscribe', 'pattern')
export const ssubscribe = defineSubscribe('ssubscribe', 'shard')
export const unsubscribe = defineUnsubscribe('unsubscribe', 'channel')
export const punsubscribe = defineUnsubscribe('punsubscribe', 'pattern')
export const sunsubscribe = defineUnsubscribe('sunsubscribe', 'shard')
export const publish = definePublish('publish', 'channel')
export const spublish = definePublish('spublish', 'shard')
export const channels = defineChannels('pubsub|channels', 'channel')
export const shardchannels = defineChannels('pubsub|shardchannels', 'shard')
export const numsub = defineNumsub('pubsub|numsub', 'channel')
export const shardnumsub = defineNumsub('pubsub|shardnumsub', 'shard')

export const numpat = defineServerCommand({
  name: 'pubsub|numpat',
  arity: 2,
  flags,
  run: ({ engine }) => engine.pubsub.pattern.byName.size,
})

export const help = defineHelp('pubsub', [
  'CHANNELS [<pattern>]',
  '    The channels that have a subscriber.',
  'NUMPAT',
  '    The number of patterns that have a subscriber.',
  'NUMSUB [<channel> ...]',
  '    The number of subscribers of each channel, not counting patterns.',
  'SHARDCHANNELS [<pattern>]',
  '    The shard channels that have a subscriber.',
  'SHARDNUMSUB [<shardchannel> ...]',
  '    The number of subscribers of each shard channel.',
])
