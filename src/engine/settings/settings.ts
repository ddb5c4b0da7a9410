import * as acl from '../acl/settings.js'
import { mostTrackedKeys } from '../tracking/settings.js'
import * as encodings from './encodings.js'
import * as general from './general.js'
import { outputBufferLimits } from './output-limits.js'
import { enableProtectedConfigs } from './protection.js'
import { type Setting, SettingError } from './setting.js'

/** Refuses new values by throwing a `SettingError`. It changes nothing itself, but may give a function that does. */
export type Check = () => (() => void) | void

/** The directives that one engine knows, and their values. */
export class Settings {
  private readonly byName = new Map<string, Setting>()
  private readonly values = new Map<Setting, unknown>()
  private readonly listeners = new Map<Setting, ((value: never) => void)[]>()
  private readonly checks = new Map<Check, readonly Setting[]>()

  constructor() {
    this.define(...Object.values(general), ...Object.values(encodings), outputBufferLimits)
    this.define(...Object.values(acl), mostTrackedKeys, enableProtectedConfigs)
  }

  define(...settings: Setting[]): void {
    for (const setting of settings) {
      for (const name of [setting.name, ...(setting.aliases ?? [])]) this.byName.set(name, setting)
    }
  }

  /** By name or alias, in any letter case. */
  find(name: string): Setting | undefined {
    return this.byName.get(name.toLowerCase())
  }

  all(): Setting[] {
    return [...new Set(this.byName.values())]
  }

  get<T>(setting: Setting<T>): T {
    const value = this.values.get(setting)
    return value === undefined ? setting.initial : (value as T)
  }

  set<T>(setting: Setting<T>, value: T): void {
    this.setAll(new Map([[setting, value]]))
  }

  /** Sets all or none. No listener hears of a change before every check has passed. */
  setAll(values: ReadonlyMap<Setting, unknown>): void {
    const changed = [...values.keys()].filter(
      (each) => each.isVolatile || values.get(each) !== this.get(each),
    )
    const before = changed.map((setting) => this.get(setting))
    for (const setting of changed) this.values.set(setting, values.get(setting))
    let commits
    try {
      commits = this.runChecks(changed)
    } catch (error) {
      changed.forEach((setting, at) => this.values.set(setting, before[at]))
      throw error
    }
    for (const commit of commits) commit?.()
    for (const setting of changed) {
      for (const listener of this.listeners.get(setting) ?? []) listener(values.get(setting) as never)
    }
  }

  /** Takes a directive at start-up, when immutable ones can still be given. */
  load(name: string, text: string): void {
    const setting = this.find(name)
    if (setting === undefined) throw new SettingError('Bad directive or wrong number of arguments')
    this.set(setting, setting.parse(text, this.get(setting)))
  }

  /** Calls `check` once for each change to any of `settings`, with all the new values in place. */
  vet(settings: readonly Setting[], check: Check): void {
    this.checks.set(check, settings)
  }

  onChange<T>(setting: Setting<T>, listener: (value: T) => void): void {
    this.listeners.set(setting, [...(this.listeners.get(setting) ?? []), listener])
  }

  /** Calls `listener` now and at each change, for code too hot to look the value up. */
  follow<T>(setting: Setting<T>, listener: (value: T) => void): void {
    listener(this.get(setting))
    this.onChange(setting, listener)
  }

  private runChecks(changed: readonly Setting[]): ReturnType<Check>[] {
    return [...this.checks].map(([check, watched]) => {
      const cause = changed.find((setting) => watched.includes(setting))
      try {
        return cause && check()
      } catch (error) {
        if (error instanceof SettingError) error.setting = cause
        throw error
      }
    })
  }
}
