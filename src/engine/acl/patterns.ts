import { compileGlob, globBytes } from '../glob.js'
import { sumOf } from '../keyspace/weights.js'
import { badSyntax } from './rule-error.js'

/** What is done to a key, as bits. */
export const Access = { read: 1, write: 2, all: 3 } as const

/** Whether a name or a pattern can be saved as one word. */
export const isOneWord = (text: string) => !/[\0\t-\r ]/.test(text)

interface Pattern {
  readonly access: number
  readonly matches: (name: string) => boolean
}

/** The keys or the channels that a selector allows. */
export class Patterns {
  constructor(
    readonly allowsAll = false,
    private readonly byText = new Map<string, Pattern>(),
  ) {}

  get bytes(): number {
    return sumOf([...this.byText.keys()], (text) => text.length + globBytes(text))
  }

  copy(): Patterns {
    return new Patterns(this.allowsAll, new Map(this.byText))
  }

  add(text: string, access: number = Access.all): void {
    if (!isOneWord(text)) throw badSyntax()
    this.byText.set(text, {
      access: access | (this.byText.get(text)?.access ?? 0),
      matches: compileGlob(text),
    })
  }

  /** Whether one pattern gives all of `access` to the name. */
  match(name: string, access: number = Access.all): boolean {
    if (this.allowsAll) return true
    for (const pattern of this.byText.values()) {
      if ((pattern.access & access) === access && pattern.matches(name)) return true
    }
    return false
  }

  /** Whether this very pattern is allowed. That one pattern covers another is not worked out. */
  include(text: string, access: number = Access.all): boolean {
    return this.allowsAll || ((this.byText.get(text)?.access ?? 0) & access) === access
  }

  describe(sign: '~' | '&'): string[] {
    if (this.allowsAll) return [`${sign}*`]
    const prefixOf = (access: number) => (access === Access.all ? '' : access === Access.read ? '%R' : '%W')
    return [...this.byText].map(([text, { access }]) => prefixOf(access) + sign + text)
  }
}
