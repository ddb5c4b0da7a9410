import { HoldfastError } from './errors.js'

const LONGEST_QUOTE = 40

// Objects are named, never printed: one may hold a password or a row.
function describe(value: unknown): string {
  if (typeof value === 'string') {
    return JSON.stringify(value.length > LONGEST_QUOTE ? `${value.slice(0, LONGEST_QUOTE)}…` : value)
  }
  if (typeof value === 'function') return 'a function'
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array'
  if (value instanceof Promise) return 'a promise'
  return typeof value === 'object' && value !== null ? 'an object' : String(value)
}

/** The error for an argument, naming it, what it takes and what it got. */
export function badArgument(name: string, takes: string, got: unknown): HoldfastError {
  return new HoldfastError('BAD_ARGUMENT', `${name} must be ${takes}; got ${describe(got)}`)
}

/** A key, tag or name. UTF-8 has no lone surrogates, so two names that differ only there would share a key. */
export function requireName(name: string, value: unknown): string {
  if (typeof value !== 'string' || value === '') throw badArgument(name, 'a non-empty string', value)
  if (!value.isWellFormed()) throw badArgument(name, 'well-formed Unicode text', value)
  return value
}

/** One name or a list of them, as a list without repeats. */
export function requireNames(name: string, value: unknown): string[] {
  const names: unknown[] = Array.isArray(value) ? value : [value]
  return [...new Set(names.map((each) => requireName(name, each)))]
}

export function requireFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') throw badArgument(name, 'a function', value)
}

export function requireInteger(name: string, value: unknown, least = 1): number {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= least) return value
  throw badArgument(name, `a whole number of at least ${least}`, value)
}

export function requireOneOf<const T extends string>(name: string, value: unknown, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T
  throw badArgument(name, `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`, value)
}

export function optionalBoolean(name: string, value: unknown): boolean {
  if (value === undefined || typeof value === 'boolean') return value ?? false
  throw badArgument(name, 'true or false', value)
}

export function optionalSignal(name: string, value: unknown): AbortSignal | undefined {
  if (value === undefined || value instanceof AbortSignal) return value
  throw badArgument(name, 'an AbortSignal', value)
}

/** Refuses an option that is not known: a misspelt one would silently switch a protection off. `needs` names a required one. */
export function requireOptions(name: string, value: unknown, known: readonly string[], needs?: string): void {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw badArgument(name, `an object with ${needs ?? `any of ${known.join(', ')}`}`, value)
  }
  for (const option in value) {
    if (!known.includes(option)) {
      throw new HoldfastError('BAD_ARGUMENT', `${name} has no "${option}"; it takes ${known.join(', ')}`)
    }
  }
}
