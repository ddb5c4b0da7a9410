import { isIP } from 'node:net'
import type { Arguments } from '../../../engine/dispatch/arguments.js'
import type { ServerCommandDefinition } from '../../../engine/dispatch/server-command.js'
import type { ServerContext } from '../../../engine/dispatch/server-context.js'
import { weighedPattern } from '../../../engine/commands/pattern.js'
import type { Context } from '../../../engine/dispatch/context.js'
import { compileGlob } from '../../../engine/glob.js'
import { map, OK, type Reply, ReplyError } from '../../../engine/resp/reply.js'
import { type HostNames, isUsableHost } from '../host-names.js'
import { GROUP_OPTIONS, isGroupName, renameCommand, SCRIPT_OPTIONS, SENTINEL_OPTIONS } from '../options.js'
import { bestReplica } from '../protocol/choice.js'
import type { Group } from '../protocol/group.js'
import type { Sentinel } from '../protocol/sentinel.js'
import { type GroupOptions, newGroupState, parseCount, type Timings } from '../protocol/state.js'
import { groupIn, saveAndReply, subcommand } from './define.js'

const SCRIPTS_DENIED =
  'ERR Reconfiguration of scripts path is denied for security reasons. Check the deny-scripts-reconfig configuration directive in your Sentinel configuration'

/** What an operator changes. */
export function adminCommands(sentinel: Sentinel, names: HostNames): ServerCommandDefinition[] {
  return [
    subcommand('monitor', 6, (context, args) => monitor(sentinel, names, context, args)),
    subcommand('failover', 3, (_, args) => failOver(groupIn(sentinel, args))),
    subcommand('set', -5, (_, args) => setOptions(groupIn(sentinel, args), args)),
    subcommand('config', -3, ({ memory }, args) => config(sentinel, memory, args)),
    subcommand('debug', -2, (_, args) => debug(sentinel.timings, args)),
    subcommand('flushconfig', 2, () => saveAndReply(sentinel)),
    subcommand('remove', 3, (_, args) => {
      sentinel.remove(groupIn(sentinel, args))
      return saveAndReply(sentinel)
    }),
    subcommand('reset', 3, ({ memory }, args) => {
      const matches = compileGlob(weighedPattern(memory, args.string()))
      const groups = [...sentinel.groups.values()].filter(({ name }) => matches(name))
      for (const group of groups) group.reset()
      sentinel.save()
      return groups.length
    }),
  ]
}

function monitor(
  sentinel: Sentinel,
  names: HostNames,
  { session, suspend }: ServerContext,
  args: Arguments,
): Reply {
  const [name, host] = [args.string(), args.string()]
  const [port, quorum] = [args.integer('ERR Invalid port'), args.integer('ERR Invalid quorum')]
  if (quorum < 1) throw new ReplyError('ERR Quorum must be 1 or greater.')
  if (!Number.isSafeInteger(quorum)) throw new ReplyError('ERR Invalid quorum')
  const badHost = new ReplyError('ERR Invalid IP address or hostname specified')

  function add(): Reply {
    if (port < 1 || port > 65_535) return new ReplyError('ERR Invalid port number.')
    if (!isGroupName(name))
      return new ReplyError('ERR A master name cannot be empty, or hold spaces or commas.')
    if (sentinel.groups.has(name)) return new ReplyError('ERR Duplicate master name.')
    sentinel.monitor(newGroupState(name, { host, port }, quorum, sentinel.timings))
    return saveAndReply(sentinel)
  }

  if (isIP(host) !== 0) return add()
  let isWaiting = true
  void names.resolve(host).then((ip) => isWaiting && session.resume(ip === undefined ? badHost : add()))
  return suspend({ timeoutReply: () => badHost, cleanup: () => (isWaiting = false) })
}

function failOver(group: Group): Reply {
  if (group.failover) throw new ReplyError('INPROG Failover already in progress')
  if (!bestReplica(group)) throw new ReplyError('NOGOODSLAVE No suitable replica to promote')
  group.forceFailover()
  return OK
}

/** Takes all of the changes, or none. */
function setOptions(group: Group, args: Arguments): Reply {
  const options = { ...group.options, renamed: new Map(group.options.renamed) }
  const events: string[] = []
  while (!args.done) events.push(setOption(options, args))
  const isNewLogin = options.user !== group.options.user || options.password !== group.options.password
  Object.assign(group.options, options)
  if (isNewLogin) for (const node of group.nodes) node.hangUp()
  for (const event of events) group.primary.emit('+set', event)
  return saveAndReply(group.sentinel)
}

/** Gives the change as its event tells it. */
function setOption(options: GroupOptions, args: Arguments): string {
  const given = args.string()
  const word = given.toLowerCase()
  const invalid = (value: string) =>
    new ReplyError(`ERR Invalid argument '${value}' for SENTINEL SET '${given}'`)
  if (word === 'rename-command' && args.remaining >= 2) {
    const [usual, actual] = [args.string(), args.string()]
    if (usual === '' || actual === '') throw invalid('')
    renameCommand(options, usual, actual)
    return `${given} ${usual} ${actual}`
  }
  if (SCRIPT_OPTIONS.includes(word) && !args.done) throw new ReplyError(SCRIPTS_DENIED)
  const option = GROUP_OPTIONS.get(word)
  if (option === undefined || args.done) {
    throw new ReplyError(`ERR Unknown option or number of arguments for SENTINEL SET '${given}'`)
  }
  const value = args.string()
  if (!option.set(options, value)) throw invalid(value)
  return `${given} ${word === 'auth-pass' ? '******' : value}`
}

function config(sentinel: Sentinel, memory: Context['memory'], args: Arguments): Reply {
  const action = args.keyword()
  if (action === 'GET' && args.remaining === 1) {
    const matches = compileGlob(weighedPattern(memory, args.string()), true)
    return map(
      [...SENTINEL_OPTIONS].flatMap(([word, { get }]) =>
        matches(word) ? [word, get(sentinel.options)] : [],
      ),
    )
  }
  if (action !== 'SET' || args.remaining !== 2) {
    throw new ReplyError('ERR Only SENTINEL CONFIG GET <option> / SET <option> <value> are supported.')
  }
  const [word, value] = [args.string(), args.string()]
  const option = SENTINEL_OPTIONS.get(word.toLowerCase())
  if (option === undefined) throw new ReplyError(`ERR Invalid argument '${word}' to SENTINEL CONFIG SET`)
  const options = { ...sentinel.options }
  if (!option.set(options, value)) {
    throw new ReplyError(`ERR Invalid value '${value}' to SENTINEL CONFIG SET '${word}'`)
  }
  // The saved file would not load again.
  if (!sentinel.addresses.every(({ host }) => isUsableHost(host, options))) {
    throw new ReplyError('ERR resolve-hostnames must stay on while an instance is known by its host name')
  }
  Object.assign(sentinel.options, options)
  if (option.isLogin)
    for (const { peers } of sentinel.groups.values()) for (const peer of peers) peer.hangUp()
  return saveAndReply(sentinel)
}

function debug(timings: Timings, args: Arguments): Reply {
  if (args.done) return map(Object.entries(timings).flatMap(([name, ms]) => [name.toUpperCase(), String(ms)]))
  while (!args.done) {
    const given = args.string()
    if (!Object.hasOwn(timings, given.toLowerCase()) || args.done) {
      throw new ReplyError(`ERR Unknown option or number of arguments for SENTINEL DEBUG '${given}'`)
    }
    const value = args.string()
    const ms = parseCount(value)
    if (!ms) throw new ReplyError(`ERR Invalid argument '${value}' for SENTINEL DEBUG '${given}'`)
    timings[given.toLowerCase() as keyof Timings] = ms
  }
  return OK
}
