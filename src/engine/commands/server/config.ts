import { defineHelp, type FlagName } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import type { ServerContext } from '../../dispatch/server-context.js'
import { excerpt, syntaxError } from '../../errors.js'
import { compileGlob } from '../../glob.js'
import { map, OK, ReplyError } from '../../resp/reply.js'
import { enableProtectedConfigs } from '../../settings/protection.js'
import { type Setting, SettingError } from '../../settings/setting.js'
import type { Settings } from '../../settings/settings.js'
import { weighedPattern } from '../pattern.js'

const flags: FlagName[] = ['admin', 'noscript', 'loading', 'stale']

export const get = defineServerCommand({
  name: 'config|get',
  arity: -3,
  flags,
  run({ settings, memory }, args) {
    const names = settings
      .all()
      .flatMap(({ name, aliases = [], isHidden }) => (isHidden ? [] : [name, ...aliases]))
    // By lower-case name, since a plain name is answered as it was spelt.
    const found = new Map<string, string>()
    for (const pattern of args.rest().map((each) => weighedPattern(memory, each))) {
      for (const name of /[[*?]/.test(pattern) ? names.filter(compileGlob(pattern, true)) : [pattern]) {
        if (!found.has(name.toLowerCase())) found.set(name.toLowerCase(), name)
      }
    }
    return map(
      [...found.values()].flatMap((name) => {
        const setting = settings.find(name)
        return setting === undefined ? [] : [name, setting.format(settings.get(setting))]
      }),
    )
  },
})

const failure = (name: string, reason: string) =>
  new ReplyError(`ERR CONFIG SET failed (possibly related to argument '${name}') - ${reason}`)

function findSettable({ settings, session }: ServerContext, name: string): Setting {
  const setting = settings.find(name)
  if (setting === undefined) {
    throw new ReplyError(`ERR Unknown option or number of arguments for CONFIG SET - '${excerpt(name)}'`)
  }
  if (setting.immutable && !setting.isMutableInRedis) throw failure(name, "can't set immutable config")
  const allowed = settings.get(enableProtectedConfigs)
  if (setting.isProtected && allowed !== 'yes' && !(allowed === 'local' && session.transport.isLocal)) {
    throw failure(name, "can't set protected config")
  }
  return setting
}

function valueOf(setting: Setting, text: string, current: unknown): unknown {
  if (!setting.immutable) return setting.parse(text, current)
  const kept = setting.format(current)
  if (text === kept || setting.format(setting.parse(text, current)) === kept) return current
  throw new SettingError('this server takes a new value only at its start')
}

interface Change {
  setting: Setting
  text: string
}

/** `changes` are by lower-case name. As in Redis, a name and its alias may both be there, and the later one wins. */
function apply(settings: Settings, changes: ReadonlyMap<string, Change>): void {
  const values = new Map<Setting, unknown>()
  let suspect = ''
  try {
    for (const [name, { setting, text }] of changes) {
      suspect = name
      values.set(setting, valueOf(setting, text, settings.get(setting)))
    }
    settings.setAll(values)
  } catch (error) {
    throw error instanceof SettingError ? failure(error.setting?.name ?? suspect, error.message) : error
  }
}

export const set = defineServerCommand({
  name: 'config|set',
  arity: -4,
  flags,
  tips: ['request_policy:all_nodes', 'response_policy:all_succeeded'],
  run(context, args) {
    if (args.remaining % 2 !== 0) throw syntaxError()
    const changes = new Map<string, Change>()
    while (!args.done) {
      const name = args.string()
      const setting = findSettable(context, name)
      if (changes.has(name.toLowerCase())) throw failure(name, 'duplicate parameter')
      changes.set(name.toLowerCase(), { setting, text: args.string() })
    }
    apply(context.settings, changes)
    return OK
  },
})

export const resetstat = defineServerCommand({
  name: 'config|resetstat',
  arity: 2,
  flags,
  run({ engine }) {
    engine.stats.reset()
    return OK
  },
})

export const help = defineHelp('config', [
  'GET <pattern> [<pattern> ...]',
  '    The directives that match, with their values.',
  'SET <directive> <value> [<directive> <value> ...]',
  '    Set all of them, or none.',
  'REWRITE',
  '    Write the current settings to the config file.',
  'RESETSTAT',
  '    Clear the counters that INFO reports.',
])
