import { parseInteger } from '../numbers/integers.js'

/** A value that a setting cannot take. The message says why, in Redis's words. */
export class SettingError extends Error {
  /** The setting whose check refused, when several were set together. */
  setting: Setting | undefined
}

export interface SettingOptions {
  readonly aliases?: readonly string[]
  /** Can be given at start-up only. */
  readonly immutable?: boolean
  /** An immutable one that Redis can change. CONFIG SET takes the value that it has, so tools can write back a copy. */
  readonly isMutableInRedis?: boolean
  /** One that Redis calls protected, since it could be made to write anywhere. */
  readonly isProtected?: boolean
  /** CONFIG GET gives it by name only, never for a pattern. */
  readonly isHidden?: boolean
  /** Names a file, so that setting the same value again counts as a change. */
  readonly isVolatile?: boolean
  /** Its line in a config file may hold several words, which `parse` gets joined by spaces. */
  readonly multiArgument?: boolean
}

/** One directive. CONFIG and the config file both work from these. */
export interface Setting<T = unknown> extends SettingOptions {
  readonly name: string
  readonly initial: T
  parse(text: string, current: T): T
  format(value: T): string
}

interface RangeOptions extends SettingOptions {
  readonly min?: number
  readonly max?: number
}

const INT32_MAX = 2 ** 31 - 1
/** The nearest double to the largest 64-bit integer. */
export const LONG_MAX = 2 ** 63

const UNITS = new Map(
  Object.entries({ '': 1, b: 1, k: 1e3, kb: 2 ** 10, m: 1e6, mb: 2 ** 20, g: 1e9, gb: 2 ** 30 }),
)

/** Reads a size such as `100`, `1k` or `1GB`. */
export function parseMemory(text: string): number | undefined {
  const [, digits, unit] = /^(\d{1,20})([a-z]*)$/.exec(text.toLowerCase()) ?? []
  const factor = unit === undefined ? undefined : UNITS.get(unit)
  return factor === undefined ? undefined : Number(digits) * factor
}

// The ends of the 64-bit ranges round to powers of two, which Redis would print as one less.
function formatInteger(value: number): string {
  return String(value === LONG_MAX || value === 2 * LONG_MAX ? BigInt(value) - 1n : BigInt(value))
}

function inRange(value: number, min: number, max: number): number {
  if (value >= min && value <= max) return value
  throw new SettingError(`argument must be between ${formatInteger(min)} and ${formatInteger(max)} inclusive`)
}

export function integerSetting(name: string, initial: number, options: RangeOptions = {}): Setting<number> {
  const { min = 0, max = INT32_MAX } = options
  function parse(text: string): number {
    const value = parseInteger(text)
    if (value === undefined) throw new SettingError("argument couldn't be parsed into an integer")
    return inRange(value, min, max)
  }
  return { ...options, name, initial, parse, format: formatInteger }
}

export function memorySetting(name: string, initial: number, options: RangeOptions = {}): Setting<number> {
  const { min = 0, max = LONG_MAX } = options
  function parse(text: string): number {
    const value = parseMemory(text)
    if (value === undefined) throw new SettingError('argument must be a memory value')
    return inRange(value, min, max)
  }
  return { ...options, name, initial, parse, format: formatInteger }
}

export function booleanSetting(name: string, initial: boolean, options?: SettingOptions): Setting<boolean> {
  function parse(text: string): boolean {
    if (!/^(yes|no)$/i.test(text)) throw new SettingError("argument must be 'yes' or 'no'")
    return text.toLowerCase() === 'yes'
  }
  return { ...options, name, initial, parse, format: (value) => (value ? 'yes' : 'no') }
}

export function enumSetting<const T extends string>(
  name: string,
  initial: NoInfer<T>,
  choices: readonly T[],
  options?: SettingOptions,
): Setting<T> {
  function parse(text: string): T {
    const choice = choices.find((each) => each === text.toLowerCase())
    if (choice !== undefined) return choice
    throw new SettingError(`argument(s) must be one of the following: ${choices.join(', ')}`)
  }
  return { ...options, name, initial, parse, format: (value) => value }
}

export function stringSetting(name: string, initial: string, options?: SettingOptions): Setting<string> {
  return { ...options, name, initial, parse: (text) => text, format: (value) => value }
}
