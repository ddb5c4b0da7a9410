import type { Origin } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { untilZeroByte } from '../runtime/values.js'
import {
  type BinaryStep,
  type CallSuffix,
  endsInCall,
  type Expression,
  type FunctionNode,
  type IndexSuffix,
  type Suffixed,
  type TableField,
} from './ast.js'
import { binaryCode, unaryCode } from './operator-writer.js'
import { codeOf, literal, nameOf, NIL, type Operand, type Operands, type Output, truthOf } from './output.js'

/** How many of a call's results are wanted. After a tail call, the function has returned. */
export type Wanted = 'none' | 'one' | 'all' | 'tail'

// Lua stores a constructor's items in batches, which decides whether `{[1] = 'a', 'b'}` keeps 'a' or 'b'.
const ITEMS_PER_BATCH = 50

/** Lua keeps the sizes of a constructor with four significant bits, rounded up. */
function roundSize(size: number): number {
  return size < 16 ? size : 2 * roundSize(Math.ceil(size / 2))
}

function isMultiple(expression: Expression | undefined): boolean {
  return expression?.kind === 'vararg' || (expression?.kind === 'suffixed' && endsInCall(expression))
}

export function arrayCode({ fixed, rest }: Operands): string {
  if (rest === undefined) return `[${codeOf(fixed)}]`
  return fixed.length === 0 ? `all(${rest})` : `[${codeOf(fixed)},...all(${rest})]`
}

export class ExpressionWriter {
  constructor(
    private readonly out: Output,
    private readonly writeFunction: (node: FunctionNode) => Operand,
  ) {}

  /** Emits what computes one value. A local is not copied: like Lua, an operator reads it at the last moment. */
  value(expression: Expression): Operand {
    const { out } = this
    const mark = out.temporaries
    switch (expression.kind) {
      case 'constant':
        return literal(expression.value)
      case 'local':
      case 'upvalue': {
        const { kind, variable } = expression
        const origin = { kind, name: variable.name }
        const type = variable.isReassigned ? undefined : out.types.get(variable)
        const operand = { code: nameOf(variable), type, origin, isMutable: variable.isReassigned }
        return kind === 'local' ? operand : out.snapshot(operand)
      }
      case 'global':
        return this.index(mark, this.globals(), literal(expression.name), expression.line, 'global')
      case 'vararg':
        return out.store(mark, 'varargs[0]')
      case 'parenthesized':
        return this.value(expression.inner)
      case 'function':
        return this.writeFunction(expression)
      case 'table':
        return this.table(expression.fields)
      case 'unary':
        return out.store(
          mark,
          ...unaryCode(out, expression.operator, this.value(expression.operand), expression.line),
        )
      case 'binary':
        return expression.steps.reduce(
          (left, step) => this.binary(mark, left, step),
          this.value(expression.first),
        )
      case 'suffixed':
        return this.suffixed(expression, 'one')
    }
  }

  globals(): Operand {
    return { code: this.out.constant(this.out.globals), known: this.out.globals }
  }

  /** All the values of a list. */
  values(expressions: readonly Expression[]): Operands {
    const last = expressions.at(-1)
    const single = isMultiple(last) ? expressions.slice(0, -1) : expressions
    const fixed = single.map((expression) => this.out.snapshot(this.value(expression)))
    if (single === expressions) return { fixed }
    return { fixed, rest: last?.kind === 'suffixed' ? this.suffixed(last, 'all').code : 'varargs' }
  }

  /** Exactly `count` values of a list: nils are added, and what is too much is computed and dropped. */
  adjusted(expressions: readonly Expression[], count: number): Operand[] {
    const { out } = this
    if (expressions.length >= count)
      return expressions.map((each) => out.snapshot(this.value(each))).slice(0, count)
    const { fixed, rest } = this.values(expressions)
    const spread = rest && out.store(out.temporaries, `all(${rest})`).code
    for (let at = 0; fixed.length < count; at++) fixed.push(spread ? { code: `${spread}[${at}]` } : NIL)
    return fixed
  }

  /** `wanted` applies to the last suffix. */
  suffixed({ base, suffixes }: Suffixed, wanted: Wanted): Operand {
    const mark = this.out.temporaries
    return suffixes.reduce((target, suffix, at) => {
      if (suffix.kind === 'index') return this.field(mark, target, suffix, 'field')
      return this.call(mark, target, suffix, at === suffixes.length - 1 ? wanted : 'one')
    }, this.value(base))
  }

  private field(mark: number, target: Operand, { key, line }: IndexSuffix, kind: Origin['kind']): Operand {
    return this.index(mark, target, this.value(key), line, kind)
  }

  private index(mark: number, target: Operand, key: Operand, line: number, kind: Origin['kind']): Operand {
    const { out } = this
    const origin = { kind, name: typeof key.known === 'string' ? untilZeroByte(key.known) : '?' }
    // The globals and the libraries cannot change, so `redis.call` is looked up once, here.
    const table = target.known instanceof LuaTable ? target.known : undefined
    const known = table?.get(key.known)
    if (typeof known === 'function' || (known instanceof LuaTable && known.isReadOnly)) {
      return { code: out.constant(known), type: typeof known, known, origin }
    }
    // KEYS and ARGV differ from run to run, but stay where they are.
    if (table && known !== undefined) {
      return { ...out.store(mark, `${target.code}.valueAt(${table.positionOf(key.known)})`), origin }
    }
    return {
      ...out.store(mark, `index(${target.code},${key.code},${out.site(line, target.origin)})`),
      origin,
    }
  }

  private call(mark: number, target: Operand, { method, args, line }: CallSuffix, wanted: Wanted): Operand {
    const { out } = this
    const receiver = out.snapshot(target)
    const callee = method ? this.field(out.temporaries, receiver, method, 'method') : receiver
    const { fixed, rest } = this.values(args)
    if (method) fixed.unshift(receiver)
    const site = out.site(line, callee.origin, undefined, wanted === 'tail' ? 'tail call' : 'call')

    let outcome: string
    if (wanted === 'tail' || out.isSuspendable) {
      const pending = `pend(${callee.code},${arrayCode({ fixed, rest })},${site})`
      if (wanted === 'tail') {
        out.emit(`return ${pending};`)
        return NIL
      }
      outcome = `yield ${pending}`
    } else {
      out.emit(`stack.sites[depth]=${site};`)
      // The comma keeps `K` from becoming the call's `this`.
      const run = callee.type === 'function' ? `(0,${callee.code})` : `callable(${callee.code},${site})`
      const call = (...more: string[]) => `${run}(${[...fixed.map(({ code }) => code), ...more].join(',')})`
      outcome = rest === undefined ? call() : `isMany(${rest})?${call(`...${rest}`)}:${call(rest)}`
    }
    const result = out.store(mark, outcome)
    out.emit(
      `if(typeof ${result.code}==="object")${result.code}=${wanted === 'one' ? 'first' : 'settle'}(${result.code});`,
    )
    return result
  }

  private binary(mark: number, left: Operand, { operator, right, line }: BinaryStep): Operand {
    const { out } = this
    if (operator !== 'and' && operator !== 'or') {
      const held = operator === '..' ? out.snapshot(left) : left
      return out.store(mark, ...binaryCode(out, operator, held, this.value(right), line))
    }
    const result = out.store(mark, left.code, left.type)
    out.emit(`if(${operator === 'or' ? '!' : ''}${truthOf(result)}){`)
    out.temporaries = mark
    const other = this.value(right)
    out.store(mark, other.code)
    out.emit('}')
    return { code: result.code, type: other.type === left.type ? left.type : undefined }
  }

  private table(fields: TableField[]): Operand {
    const { out } = this
    const mark = out.temporaries
    const last = fields.at(-1)
    const multiple = last && !last.key && isMultiple(last.value) ? last.value : undefined
    const single = multiple ? fields.slice(0, -1) : fields
    const itemCount = single.filter(({ key }) => !key).length
    if (itemCount === fields.length && itemCount === roundSize(itemCount) && itemCount <= ITEMS_PER_BATCH) {
      return out.store(
        mark,
        `new LuaTable(${arrayCode(this.values(fields.map(({ value }) => value)))})`,
        'object',
      )
    }

    const sizes = `nils(${roundSize(itemCount)}),${roundSize(single.length - itemCount)}`
    const table = out.store(mark, `new LuaTable(${sizes})`, 'object')
    let stored = 0
    let batch: Operand[] = []
    const storeBatch = (rest?: string) => {
      out.emit(`${table.code}.setItems(${stored},${arrayCode({ fixed: batch, rest })});`)
      stored += batch.length
      batch = []
      out.temporaries = mark + 1
    }
    for (const { key, value, line } of single) {
      const { temporaries } = out
      if (key) {
        out.emit(`rawAssign(${codeOf([table, this.value(key), this.value(value)])},${out.site(line)});`)
        out.temporaries = temporaries
      } else if (batch.push(out.snapshot(this.value(value))) === ITEMS_PER_BATCH) storeBatch()
    }
    if (multiple || batch.length > 0) storeBatch(multiple && this.values([multiple]).rest)
    return table
  }
}
