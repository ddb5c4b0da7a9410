import { type Setting, SettingError } from '../../engine/settings/setting.js'
import { Settings } from '../../engine/settings/settings.js'
import type { Service } from '../service.js'
import { serverSettings } from '../settings.js'
import { tlsSettings } from '../tls/settings.js'
import { configError, type Directive } from './directive.js'
import { RETIRED_DIRECTIVES } from './hidden.js'
import { ignoredSettings } from './ignored.js'

const MISSING_FEATURES = new Map([
  ['rename-command', 'renaming or hiding commands'],
  ['loadmodule', 'modules'],
])

export interface Configuration {
  settings: Settings
  /** The directives given that have no effect here, each once. */
  ignored: string[]
}

/** Applies directives in order, so the last of a name wins. Throws at the first one that cannot be honoured. */
export function configure(directives: readonly Directive[], services: readonly Service[]): Configuration {
  const settings = new Settings()
  settings.define(...serverSettings, ...tlsSettings, ...services.flatMap((service) => service.settings ?? []))
  const withoutEffect = new Set(ignoredSettings.filter(({ name }) => settings.find(name) === undefined))
  settings.define(...withoutEffect)

  const leftToServices = new Set(services.flatMap((service) => service.directives ?? []))
  const ignored = new Set<string>()
  let saveRules = ''

  for (const directive of directives) {
    const { name, origin } = directive
    if (name === 'user' || leftToServices.has(name)) continue
    if (MISSING_FEATURES.has(name)) {
      const reason = `${name} needs ${MISSING_FEATURES.get(name)}, which this server does not have`
      throw configError(origin, `${reason}; remove it, or use Redis`)
    }
    if (RETIRED_DIRECTIVES.has(name)) {
      ignored.add(name)
      continue
    }
    const setting = settings.find(name)
    if (setting === undefined) throw configError(origin, unknownDirective(name, settings))
    let text = textOf(directive, setting)
    // `save` lines add up, and an empty one starts afresh.
    if (name === 'save') text = saveRules = text === '' ? '' : `${saveRules} ${text}`.trimStart()
    try {
      settings.load(name, text)
    } catch (error) {
      if (!(error instanceof SettingError)) throw error
      throw configError(origin, `bad value for ${name}: ${error.message}${commentHint(directive)}`)
    }
    if (withoutEffect.has(setting)) ignored.add(name)
  }
  return { settings, ignored: [...ignored] }
}

function textOf(directive: Directive, setting: Setting): string {
  const { name, args, origin } = directive
  if (args.length === 1 || (args.length > 1 && setting.multiArgument)) return args.join(' ')
  if (args.length === 0) throw configError(origin, `${name} needs a value; write "" for an empty one`)
  const hint = commentHint(directive) || '; put quotes around a value with spaces'
  throw configError(origin, `${name} takes one value, not ${args.length}${hint}`)
}

function commentHint({ args }: Directive): string {
  return args.slice(1).some((arg) => arg.startsWith('#')) ? '; a comment needs a line of its own' : ''
}

function unknownDirective(name: string, settings: Settings): string {
  // The whole of a stray line is not repeated: it may be a password, or a megabyte.
  const word = /^[\w-]{0,60}/.exec(name)![0]
  if (word !== name) {
    const where = word === '' ? 'begin with a directive' : `go on after "${word}" with a space`
    return `the line must ${where}; its form is: directive value…`
  }
  const squeeze = (text: string) => text.replace(/[-_]/g, '')
  const meant = settings.all().find((setting) => squeeze(setting.name) === squeeze(name))
  return `unknown directive "${name}"${meant ? `; did you mean "${meant.name}"?` : ''}`
}
