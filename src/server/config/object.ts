import { badArgument } from '../../base/arguments.js'
import { type Directive, toBytes } from './directive.js'

type Scalar = string | number | boolean

/**
 * A directive's value as in redis.conf. `true` and `false` stand for `yes` and `no`, an array for several words, and an
 * array of arrays for several lines.
 */
export type DirectiveValue = Scalar | readonly Scalar[] | readonly (readonly Scalar[])[]

export function directivesOf(config: Readonly<Record<string, unknown>>): Directive[] {
  return Object.entries(config).flatMap(([name, value]) => {
    const origin = `config['${name}']`
    if (value === undefined) return []
    const lines: unknown[] = Array.isArray(value) && value.some(Array.isArray) ? value : [value]
    const spell = (word: unknown) => {
      if (typeof word === 'boolean') return word ? 'yes' : 'no'
      if (typeof word === 'string' || typeof word === 'number') return toBytes(String(word))
      throw badArgument(origin, 'a string, a number, a boolean or an array of them', word)
    }
    return lines.map((line) => ({ name: name.toLowerCase(), args: [line].flat().map(spell), origin }))
  })
}
