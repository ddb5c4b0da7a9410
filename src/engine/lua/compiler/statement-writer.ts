import {
  endsInCall,
  type Expression,
  type FunctionNode,
  type Statement,
  type Target,
  type Variable,
} from './ast.js'
import { arrayCode, ExpressionWriter } from './expression-writer.js'
import { codeOf, literal, nameOf, NIL, type Operand, type Output, truthOf } from './output.js'

type StatementOf<Kind> = Extract<Statement, { kind: Kind }>
type ForLoop = StatementOf<'numeric for' | 'generic for'>

const LOOP_BOUNDS = ['initial value', 'limit', 'step']

export class StatementWriter {
  private readonly expressions: ExpressionWriter

  constructor(private readonly out: Output) {
    this.expressions = new ExpressionWriter(out, (node) => this.closure(node))
  }

  closure({ parameters, isVararg, legacyArg, body }: FunctionNode): Operand {
    const { out } = this
    const closure = out.store(out.temporaries, `t${out.temporaries}`, 'function')
    const list = [...parameters.map(nameOf), ...(isVararg ? ['...varargs'] : [])].join(',')
    // The parentheses have V8 compile it at once. Later it would parse each nested function again and again.
    out.emit(`${closure.code}=${out.isSuspendable ? 'suspendable(function*' : '(function'}(${list}){`)
    out.withOwnTemporaries(() => {
      out.emit('const depth=enter();')
      if (legacyArg)
        this.declare(legacyArg.variable, legacyArg.isFilled ? { code: 'legacyArg(varargs)' } : NIL)
      this.block(body)
      if (body.at(-1)?.kind !== 'return') this.returning([])
    })
    out.emit('});')
    return closure
  }

  private block(statements: readonly Statement[]): void {
    const { temporaries } = this.out
    for (const statement of statements) {
      this.statement(statement)
      this.out.temporaries = temporaries
    }
  }

  private statement(statement: Statement): void {
    const { out, expressions } = this
    switch (statement.kind) {
      case 'local': {
        const values = expressions.adjusted(statement.values, statement.variables.length)
        return statement.variables.forEach((variable, at) => this.declare(variable, values[at]))
      }
      case 'local function':
        out.types.set(statement.variable, 'function')
        return this.declare(statement.variable, this.closure(statement.value))
      case 'assignment':
        return this.assignment(statement)
      case 'call':
        return void expressions.suffixed(statement.call, 'none')
      case 'do':
        out.emit('{')
        this.block(statement.body)
        return out.emit('}')
      case 'if':
        return this.conditional(statement)
      case 'while':
      case 'repeat':
        this.openLoop(';;', statement.line)
        if (statement.kind === 'while') out.emit(`if(!${this.test(statement.condition)})break;`)
        this.block(statement.body)
        if (statement.kind === 'repeat') out.emit(`if(${this.test(statement.condition)})break;`)
        return out.emit('}')
      case 'numeric for':
        return this.numericFor(statement)
      case 'generic for':
        return this.genericFor(statement)
      case 'return':
        return this.returning(statement.values)
      case 'break':
        return out.emit('break;')
    }
  }

  private declare(variable: Variable, value = NIL): void {
    this.out.types.set(variable, value.type)
    this.out.emit(`let ${nameOf(variable)}=${value.code};`)
  }

  /** The code is good for the next line emitted. */
  private test(condition: Expression): string {
    const { temporaries } = this.out
    const test = truthOf(this.expressions.value(condition))
    this.out.temporaries = temporaries
    return test
  }

  private assignment({ targets, values, line }: StatementOf<'assignment'>): void {
    const stores = targets.map((target) => this.prepareStore(target, line, targets.length > 1))
    const operands = this.expressions.adjusted(values, targets.length)
    for (const store of stores.reverse()) this.out.emit(store(operands.pop() ?? NIL))
  }

  private prepareStore(target: Target, line: number, isOneOfSeveral: boolean): (value: Operand) => string {
    const { out, expressions } = this
    if ('variable' in target) return ({ code }) => `${nameOf(target.variable)}=${code};`
    const hold = (part: Expression) =>
      isOneOfSeveral ? out.snapshot(expressions.value(part)) : expressions.value(part)
    const [table, key] =
      target.kind === 'global'
        ? [expressions.globals(), literal(target.name)]
        : [hold(target.table), hold(target.key)]
    return (value) => `assign(${codeOf([table, key, value])},${out.site(line, table.origin)});`
  }

  /** A labelled block and no `else if`, since a condition may need statements and the chain may be very long. */
  private conditional({ branches, otherwise }: StatementOf<'if'>): void {
    const { out } = this
    const label = branches.length > 1 || otherwise.length > 0 ? out.uniqueName('done') : undefined
    if (label) out.emit(`${label}:{`)
    for (const { condition, body } of branches) {
      out.emit(`if(${this.test(condition)}){`)
      this.block(body)
      out.emit(label ? `break ${label};}` : '}')
    }
    this.block(otherwise)
    if (label) out.emit('}')
  }

  private openLoop(head: string, line: number): void {
    this.out.emit(`for(${head}){if(--budget.fuel<0){stack.sites[depth]=${this.out.site(line)};refuel();}`)
  }

  private numericFor({ variables, values, body, line }: ForLoop): void {
    const { out } = this
    const operands = this.expressions.adjusted(values, LOOP_BOUNDS.length)
    const [counter, limit, step] = operands.map(({ code, type }, at) => {
      if (type === 'number' && at > 0) return code
      const checked = type === 'number' ? code : `loopBound(${code},"${LOOP_BOUNDS[at]}",${out.site(line)})`
      return out.store(out.temporaries, checked).code
    })
    // Lua steps back first and then forward, which rounds a fraction differently.
    const start = `${counter}=${counter}-${step}+${step}`
    this.openLoop(`${start};${step}>0?${counter}<=${limit}:${limit}<=${counter};${counter}+=${step}`, line)
    for (const variable of variables) this.declare(variable, { code: `${counter}`, type: 'number' })
    this.block(body)
    out.emit('}')
  }

  private genericFor({ variables, values, body, line }: ForLoop): void {
    const { out } = this
    const mark = out.temporaries
    const site = out.site(line, { kind: 'iterator', name: '(for generator)' }, undefined, 'call')
    const { code } = out.store(mark, `new Iteration(${codeOf(this.expressions.adjusted(values, 3))},${site})`)
    this.openLoop(`;${code}.advance();`, line)
    variables.forEach((variable, at) => {
      this.declare(variable, { code: `${code}.${['key', 'value'][at] ?? `results[${at}]`}` })
    })
    this.block(body)
    out.emit('}')
  }

  private returning(values: readonly Expression[]): void {
    const [only] = values
    if (values.length === 1 && only?.kind === 'suffixed' && endsInCall(only)) {
      return void this.expressions.suffixed(only, 'tail')
    }
    const operands = this.expressions.values(values)
    const isSingle = operands.fixed.length === 1 && operands.rest === undefined
    const results =
      values.length === 0 ? 'NO_RESULTS' : isSingle ? codeOf(operands.fixed) : arrayCode(operands)
    this.out.emit(`stack.depth=depth-1;return ${results};`)
  }
}
