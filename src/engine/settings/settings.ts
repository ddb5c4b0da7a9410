import * as encodings from './encodings.js'
import * as general from './general.js'
import { outputBufferLimits } from './output-limits.js'
import { type Setting, SettingError } from './setting.js'

/** The directives that one engine knows, and their values. */
export class Settings {
  private readonly byName = new Map<string, Setting>()
  private readonly values = new Map<Setting, unknown>()
  private readonly listeners = new Map<Setting, ((value: never) => void)[]>()

  constructor() {
    this.define(...Object.values(general), ...Object.values(encodings), outputBufferLimits)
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

  /** Sets all or none. Listeners are called once every value is in place, and again if one of them refuses. */
  setAll(changes: ReadonlyMap<Setting, unknown>): void {
    const before = new Map([...changes.keys()].map((setting) => [setting, this.get(setting)]))
    try {
      this.apply(changes)
    } catch (error) {
      this.apply(before)
      throw error
    }
  }

  /** Takes a directive at start-up, when immutable ones can still be given. */
  load(name: string, text: string): void {
    const setting = this.find(name)
    if (setting === undefined) throw new SettingError('Bad directive or wrong number of arguments')
    this.set(setting, setting.parse(text, this.get(setting)))
  }

  /** `listener` may refuse the new value by throwing a `SettingError`. */
  onChange<T>(setting: Setting<T>, listener: (value: T) => void): void {
    this.listeners.set(setting, [...(this.listeners.get(setting) ?? []), listener])
  }

  /** Calls `listener` now and at each change, for code too hot to look the value up. */
  follow<T>(setting: Setting<T>, listener: (value: T) => void): void {
    listener(this.get(setting))
    this.onChange(setting, listener)
  }

  private apply(values: ReadonlyMap<Setting, unknown>): void {
    const changed = [...values].filter(([setting, value]) => value !== this.get(setting))
    for (const [setting, value] of changed) this.values.set(setting, value)
    for (const [setting, value] of changed) {
      try {
        for (const listener of this.listeners.get(setting) ?? []) listener(value as never)
      } catch (error) {
        if (error instanceof SettingError) error.setting ??= setting
        throw error
      }
    }
  }
}
