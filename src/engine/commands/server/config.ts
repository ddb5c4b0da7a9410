import { defineHelp, type FlagName } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { excerpt, syntaxError } from '../../errors.js'
import { compileGlob } from '../../glob.js'
import { map, OK, ReplyError } from '../../resp/reply.js'
import { type Setting, SettingError } from '../../settings/setting.js'
import type { Settings } from '../../settings/settings.js'

const flags: FlagName[] = ['admin', 'noscript', 'loading', 'stale']

export const get = defineServerCommand({
  name: 'config|get',
  arity: -3,
  flags,
  run({ settings }, args) {
    const names = settings.all().flatMap(({ name, aliases = [] }) => [name, ...aliases])
    // By lower-case name, since a plain name is answered as it was spelt.
    const found = new Map<string, string>()
    for (const pattern of args.rest()) {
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

function findSettable(settings: Settings, name: string): Setting {
  const setting = settings.find(name)
  if (setting === undefined) {
    throw new ReplyError(`ERR Unknown option or number of arguments for CONFIG SET - '${excerpt(name)}'`)
  }
  if (setting.immutable)
    throw failure(name, `can't set ${setting.isProtected ? 'protected' : 'immutable'} config`)
  return setting
}

export const set = defineServerCommand({
  name: 'config|set',
  arity: -4,
  flags,
  tips: ['request_policy:all_nodes', 'response_policy:all_succeeded'],
  run({ settings }, args) {
    if (args.remaining % 2 !== 0) throw syntaxError()
    const given = new Map<Setting, { name: string; text: string }>()
    while (!args.done) {
      const name = args.string()
      const setting = findSettable(settings, name)
      if (given.has(setting)) throw failure(name, 'duplicate parameter')
      given.set(setting, { name: name.toLowerCase(), text: args.string() })
    }

    const values = new Map<Setting, unknown>()
    let suspect = ''
    try {
      for (const [setting, { name, text }] of given) {
        suspect = name
        values.set(setting, setting.parse(text, settings.get(setting)))
      }
      settings.setAll(values)
    } catch (error) {
      throw error instanceof SettingError ? failure(error.setting?.name ?? suspect, error.message) : error
    }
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
  'RESETSTAT',
  '    Clear the counters that INFO reports.',
])
