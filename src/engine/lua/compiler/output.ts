import { reserve, spend } from '../runtime/budget.js'
import type { Chunk, Origin, Site } from '../runtime/stack.js'
import type { LuaTable } from '../runtime/table.js'
import { type Value } from '../runtime/values.js'
import type { Constant, Variable } from './ast.js'

/** A value in the generated code. `code` is a literal, a variable or a constant, so it may be repeated freely. */
export interface Operand {
  readonly code: string
  /** The result of `typeof`, where the compiler can tell. */
  readonly type?: string
  /** The value itself, where the compiler can tell. */
  readonly known?: Value
  readonly origin?: Origin
  /** Whether `code` is a variable that other code may assign to. */
  readonly isMutable?: boolean
}

/** A list of values whose last expression may give any number of them. */
export interface Operands {
  readonly fixed: Operand[]
  /** A variable that holds `Results`. */
  readonly rest?: string
}

const LONGEST_JSON_ESCAPE = 6

export const NIL: Operand = { code: 'undefined', type: 'undefined' }

/** The only way in which a script's text gets into the generated code. */
export function literal(value: Constant): Operand {
  const type = typeof value
  if (typeof value === 'string') {
    reserve(value.length * LONGEST_JSON_ESCAPE)
    return { code: JSON.stringify(value), type, known: value }
  }
  const code = Object.is(value, -0) ? '-0' : String(value)
  return { code: code.startsWith('-') ? `(${code})` : code, type, known: value }
}

export const nameOf = (variable: Variable) => `v${variable.id}`

export const codeOf = (operands: readonly Operand[]) => operands.map((operand) => operand.code).join(',')

export function truthOf({ code, type }: Operand): string {
  if (type === undefined) return `(${code}!==undefined&&${code}!==false)`
  return type === 'boolean' ? code : String(type !== 'undefined')
}

/**
 * The JavaScript of one chunk. Every operation is a statement of its own that puts its result in a temporary,
 * so the code nests no deeper than the script's blocks, however long an expression is.
 */
export class Output {
  readonly lines: string[] = []
  /** Of all lines together. A long literal may stand in any number of them. */
  length = 0
  /** What the generated code calls `K`. */
  readonly constants: unknown[] = []
  /** The types of the variables that are never assigned to again. */
  readonly types = new Map<Variable, string | undefined>()
  /** How many temporaries are in use. Lowering it frees those above. */
  temporaries = 0
  private mostTemporaries = 0
  private names = 0
  private readonly constantCodes = new Map<unknown, string>()

  constructor(
    private readonly chunk: Chunk,
    readonly globals: LuaTable,
    readonly isSuspendable: boolean,
  ) {}

  emit(line: string): void {
    spend(1)
    reserve(line.length)
    this.length += line.length
    this.lines.push(line)
  }

  uniqueName(prefix: string): string {
    return `${prefix}${this.names++}`
  }

  /** Frees the temporaries from `mark` up, which `code` may still read, and stores its value in the first of them. */
  store(mark: number, code: string, type?: string): Operand {
    this.temporaries = mark + 1
    this.mostTemporaries = Math.max(this.mostTemporaries, this.temporaries)
    if (code !== `t${mark}`) this.emit(`t${mark}=${code};`)
    return { code: `t${mark}`, type }
  }

  /** The value as it is now, whatever is assigned before it is used. */
  snapshot(operand: Operand): Operand {
    return operand.isMutable
      ? { ...this.store(this.temporaries, operand.code), origin: operand.origin }
      : operand
  }

  /** Gives the code that `write` emits a set of temporaries of its own. */
  withOwnTemporaries(write: () => void): void {
    const { temporaries, mostTemporaries } = this
    const declaration = this.lines.push('') - 1
    this.temporaries = this.mostTemporaries = 0
    write()
    const names = Array.from({ length: this.mostTemporaries }, (_, number) => `t${number}`)
    if (names.length > 0) this.lines[declaration] = `var ${names.join(',')};`
    Object.assign(this, { temporaries, mostTemporaries })
  }

  constant(value: unknown, identity = value): string {
    let code = this.constantCodes.get(identity)
    if (code === undefined) this.constantCodes.set(identity, (code = `K[${this.constants.push(value) - 1}]`))
    return code
  }

  site(line: number, left?: Origin, right?: Origin, kind: Site['kind'] = 'operator'): string {
    const site: Site = { chunk: this.chunk, line, kind, left, right }
    const identity = JSON.stringify([line, kind, left, right])
    reserve(identity.length)
    return this.constant(site, identity)
  }
}
