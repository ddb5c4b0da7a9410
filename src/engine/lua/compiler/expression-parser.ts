import type {
  BinaryStep,
  CallSuffix,
  Expression,
  FunctionNode,
  IndexSuffix,
  Statement,
  Suffixed,
  TableField,
  Variable,
} from './ast.js'
import type { Lexer } from './lexer.js'
import type { Scopes } from './scopes.js'

const PRIORITIES = new Map(
  ['or', 'and', '< > <= >= ~= ==', '..', '+ -', '* / %', '', '^'].flatMap((operators, level) =>
    operators.split(' ').map((operator) => [operator, level + 1] as const),
  ),
)
const UNARY_PRIORITY = 7
const RIGHT_ASSOCIATIVE = new Set(['..', '^'])
const UNARY_OPERATORS = new Set(['not', '-', '#'])
const KEYWORD_VALUES = new Map(Object.entries({ nil: undefined, true: true, false: false }))
const SUFFIX_STARTS = new Set(['.', '[', ':', '(', '{', '<string>'])

export class ExpressionParser {
  constructor(
    private readonly lexer: Lexer,
    private readonly scopes: Scopes,
    private readonly parseStatements: () => Statement[],
  ) {}

  /** Takes in the binary operators that bind tighter than `limit`. */
  expression(limit = 0): Expression {
    const { lexer } = this
    this.scopes.descend()
    const first = UNARY_OPERATORS.has(lexer.token.type) ? this.unary() : this.simple()
    const steps: BinaryStep[] = []
    for (let priority; (priority = PRIORITIES.get(lexer.token.type) ?? 0) > limit;) {
      const operator = lexer.advance().type
      if (steps.length === 0) this.evaluatedHere(first)
      const right = this.expression(RIGHT_ASSOCIATIVE.has(operator) ? priority - 1 : priority)
      steps.push({ operator, right, line: lexer.previousLine })
    }
    this.scopes.ascend()
    return steps.length === 0 ? first : { kind: 'binary', first, steps }
  }

  /** `close` reads what ends the list. Lua does that before it deals with the last value. */
  list(close?: () => void): Expression[] {
    const scope = this.scopes.current
    const { temporaries } = scope
    const expressions: Expression[] = []
    for (let hasMore = true; hasMore;) {
      const expression = this.expression()
      hasMore = this.lexer.accept(',')
      if (!hasMore) close?.()
      expressions.push(this.evaluatedHere(expression))
      this.scopes.holdRegister()
    }
    scope.temporaries = temporaries
    return expressions
  }

  /** A name or a parenthesized expression, with the indexes and calls that follow it. */
  suffixed(): Expression {
    const base = this.primary()
    const suffixes: Suffixed['suffixes'] = []
    while (SUFFIX_STARTS.has(this.lexer.token.type)) suffixes.push(this.suffix())
    return suffixes.length === 0 ? base : { kind: 'suffixed', base, suffixes }
  }

  /** The name after a dot or a colon. */
  fieldName(): IndexSuffix {
    const value = this.lexer.expect('<name>').text
    return { kind: 'index', key: { kind: 'constant', value }, line: this.lexer.previousLine }
  }

  /** From the parameters to the `end`. */
  functionBody(line: number, hasSelf = false): FunctionNode {
    const { lexer, scopes } = this
    const scope = scopes.openFunction(line)
    lexer.expect('(')
    const parameters = hasSelf ? [scopes.declare('self')] : []
    let arg: Variable | undefined
    if (!lexer.at(')')) {
      do {
        if (lexer.at('<name>')) parameters.push(scopes.declare(lexer.advance().text, parameters.length))
        else if (lexer.accept('...')) arg = scopes.declare('arg', parameters.length)
        else lexer.fail("<name> or '...' expected")
      } while (!arg && lexer.accept(','))
    }
    scope.isVararg = arg !== undefined
    scopes.activate(...parameters, ...(arg ? [arg] : []))
    lexer.expect(')')
    const body = this.parseStatements()
    lexer.expectClosing('end', 'function', line)
    scopes.closeFunction()
    const legacyArg = arg?.isUsed ? { variable: arg, isFilled: !scope.usesVararg } : undefined
    return { kind: 'function', parameters, isVararg: scope.isVararg, legacyArg, body }
  }

  /** Lua reads a global or a field only once it sees what the value is for, and an error names that line. */
  private evaluatedHere(expression: Expression): Expression {
    const last = expression.kind === 'suffixed' ? expression.suffixes.at(-1) : expression
    if (last?.kind === 'global' || last?.kind === 'index') last.line = this.lexer.previousLine
    return expression
  }

  private unary(): Expression {
    const operator = this.lexer.advance().type
    const operand = this.expression(UNARY_PRIORITY)
    if (operator === '-' && operand.kind === 'constant' && typeof operand.value === 'number') {
      return { kind: 'constant', value: -operand.value }
    }
    return { kind: 'unary', operator, operand, line: this.lexer.previousLine }
  }

  private simple(): Expression {
    const { lexer } = this
    if (lexer.token.value !== undefined) return { kind: 'constant', value: lexer.advance().value }
    if (KEYWORD_VALUES.has(lexer.token.type))
      return { kind: 'constant', value: KEYWORD_VALUES.get(lexer.advance().type) }
    if (lexer.at('{')) return this.table()
    if (lexer.accept('function')) return this.functionBody(lexer.line)
    if (!lexer.at('...')) return this.suffixed()
    if (!this.scopes.current.isVararg) lexer.fail("cannot use '...' outside a vararg function")
    this.scopes.current.usesVararg = true
    lexer.advance()
    return { kind: 'vararg' }
  }

  private primary(): Expression {
    const { lexer } = this
    if (lexer.at('<name>')) return this.scopes.resolve(lexer.advance().text)
    const { line } = lexer
    if (!lexer.accept('(')) lexer.fail('unexpected symbol')
    const inner = this.expression()
    lexer.expectClosing(')', '(', line)
    return { kind: 'parenthesized', inner: this.evaluatedHere(inner) }
  }

  private suffix(): IndexSuffix | CallSuffix {
    const { lexer } = this
    if (lexer.accept('.')) return this.fieldName()
    if (lexer.at('[')) return { kind: 'index', key: this.bracketedKey(), line: lexer.previousLine }
    const method = lexer.accept(':') ? this.fieldName() : undefined
    const { line } = lexer
    const scope = this.scopes.current
    const { temporaries } = scope
    this.scopes.holdRegister()
    if (method) this.scopes.holdRegister()
    const args = this.callArguments()
    scope.temporaries = temporaries
    return { kind: 'call', method, args, line }
  }

  private bracketedKey(): Expression {
    this.lexer.expect('[')
    const key = this.expression()
    this.lexer.expect(']')
    return key
  }

  private callArguments(): Expression[] {
    const { lexer } = this
    const { line } = lexer
    if (lexer.at('{')) return [this.table()]
    if (lexer.at('<string>')) return [{ kind: 'constant', value: lexer.advance().value }]
    if (!lexer.at('(')) lexer.fail('function arguments expected')
    if (line !== lexer.previousLine) lexer.fail('ambiguous syntax (function call x new statement)')
    lexer.advance()
    return lexer.accept(')') ? [] : this.list(() => lexer.expectClosing(')', '(', line))
  }

  private table(): Expression {
    const { lexer } = this
    const { line } = lexer
    const fields: TableField[] = []
    lexer.expect('{')
    while (!lexer.at('}')) {
      const field = this.tableField()
      fields.push(field)
      if (!lexer.accept(',') && !lexer.accept(';')) break
      if (!field.key) this.evaluatedHere(field.value)
    }
    lexer.expectClosing('}', '{', line)
    const last = fields.at(-1)
    if (last && !last.key) this.evaluatedHere(last.value)
    return { kind: 'table', fields }
  }

  private tableField(): TableField {
    const { lexer } = this
    const isNamed = lexer.at('<name>') && lexer.peek().type === '='
    const key = isNamed ? this.fieldName().key : lexer.at('[') ? this.bracketedKey() : undefined
    if (key) lexer.expect('=')
    return { key, value: this.expression(), line: lexer.previousLine }
  }
}
