import {
  endsInCall,
  type Expression,
  type FunctionNode,
  type IndexSuffix,
  type Statement,
  type Target,
  type Variable,
} from './ast.js'
import { ExpressionParser } from './expression-parser.js'
import { Lexer } from './lexer.js'
import { Scopes } from './scopes.js'

const BLOCK_ENDS = new Set(['else', 'elseif', 'end', 'until', '<eof>'])
// A `for` keeps its state in three locals, which count towards the limit.
const HIDDEN_LOOP_LOCALS = 3

/** Throws a `LuaSyntaxError` with Lua 5.1's message, which starts with `label`. */
export function parse(
  source: string,
  label: string,
): { main: FunctionNode; globalsUsed: ReadonlySet<string> } {
  const lexer = new Lexer(source, label)
  const scopes = new Scopes(lexer)
  scopes.current.isVararg = true
  const body = new StatementParser(lexer, scopes).statements()
  lexer.expect('<eof>')
  const main: FunctionNode = { kind: 'function', parameters: [], isVararg: scopes.current.usesVararg, body }
  return { main, globalsUsed: scopes.globalsUsed }
}

class StatementParser {
  private readonly expressions: ExpressionParser

  constructor(
    private readonly lexer: Lexer,
    private readonly scopes: Scopes,
  ) {
    this.expressions = new ExpressionParser(lexer, scopes, () => this.statements())
  }

  statements(): Statement[] {
    const statements: Statement[] = []
    this.scopes.descend()
    while (!BLOCK_ENDS.has(this.lexer.token.type)) {
      const statement = this.statement()
      statements.push(statement)
      this.lexer.accept(';')
      if (statement.kind === 'return' || statement.kind === 'break') break
    }
    this.scopes.ascend()
    return statements
  }

  private block(): Statement[] {
    return this.scopes.block(() => this.statements())
  }

  private statement(): Statement {
    const { lexer } = this
    const { line } = lexer
    if (lexer.accept('local')) return lexer.accept('function') ? this.localFunction() : this.local()
    if (lexer.accept('if')) return this.closed(this.conditional(), 'if', line)
    if (lexer.accept('for'))
      return this.closed(
        this.scopes.block(() => this.forLoop()),
        'for',
        line,
      )
    if (lexer.accept('while')) return this.closed(this.whileLoop(line), 'while', line)
    if (lexer.accept('do')) return this.closed({ kind: 'do', body: this.block() }, 'do', line)
    if (lexer.accept('repeat')) return this.scopes.block(() => this.repeatLoop(line))
    if (lexer.accept('function')) return this.namedFunction(line)
    if (lexer.accept('return')) {
      const isBare = BLOCK_ENDS.has(lexer.token.type) || lexer.at(';')
      return { kind: 'return', values: isBare ? [] : this.expressions.list() }
    }
    if (lexer.accept('break'))
      return this.scopes.current.loops > 0 ? { kind: 'break' } : lexer.fail('no loop to break')
    return this.callOrAssignment()
  }

  private closed(statement: Statement, opening: string, line: number): Statement {
    this.lexer.expectClosing('end', opening, line)
    return statement
  }

  /** `earlier` counts the variables that the statement has declared already. */
  private names(earlier: number): Variable[] {
    const variables: Variable[] = []
    do variables.push(this.scopes.declare(this.lexer.expect('<name>').text, earlier + variables.length))
    while (this.lexer.accept(','))
    return variables
  }

  private local(): Statement {
    const variables = this.names(0)
    const values = this.lexer.accept('=') ? this.expressions.list() : []
    this.scopes.activate(...variables)
    return { kind: 'local', variables, values }
  }

  private localFunction(): Statement {
    const variable = this.scopes.declare(this.lexer.expect('<name>').text)
    this.scopes.activate(variable)
    return { kind: 'local function', variable, value: this.expressions.functionBody(this.lexer.line) }
  }

  private namedFunction(line: number): Statement {
    const base = this.scopes.resolve(this.lexer.expect('<name>').text)
    const suffixes: IndexSuffix[] = []
    while (this.lexer.accept('.')) suffixes.push(this.expressions.fieldName())
    const isMethod = this.lexer.accept(':')
    if (isMethod) suffixes.push(this.expressions.fieldName())
    const target = this.target(suffixes.length === 0 ? base : { kind: 'suffixed', base, suffixes })
    return {
      kind: 'assignment',
      targets: [target],
      values: [this.expressions.functionBody(line, isMethod)],
      line,
    }
  }

  private conditional(): Statement {
    const branches = []
    do {
      const condition = this.expressions.expression()
      this.lexer.expect('then')
      branches.push({ condition, body: this.block() })
    } while (this.lexer.accept('elseif'))
    return { kind: 'if', branches, otherwise: this.lexer.accept('else') ? this.block() : [] }
  }

  private loopBody(): Statement[] {
    const scope = this.scopes.current
    scope.loops++
    const body = this.statements()
    scope.loops--
    return body
  }

  private whileLoop(line: number): Statement {
    const condition = this.expressions.expression()
    this.lexer.expect('do')
    return { kind: 'while', condition, body: this.scopes.block(() => this.loopBody()), line }
  }

  private repeatLoop(line: number): Statement {
    const body = this.loopBody()
    this.lexer.expectClosing('until', 'repeat', line)
    return { kind: 'repeat', body, condition: this.expressions.expression(), line }
  }

  private forLoop(): Statement {
    const { lexer, scopes } = this
    const variables = this.names(HIDDEN_LOOP_LOCALS)
    const isNumeric = variables.length === 1 && lexer.accept('=')
    if (variables.length === 1 && !isNumeric && !lexer.at('in')) lexer.fail("'=' or 'in' expected")
    if (!isNumeric) lexer.expect('in')
    let { line } = lexer
    const values = isNumeric ? this.loopBounds() : this.expressions.list()
    lexer.expect('do')
    if (isNumeric) line = lexer.previousLine
    scopes.activate(
      ...Array.from({ length: HIDDEN_LOOP_LOCALS }, () => scopes.declare('(for state)')),
      ...variables,
    )
    return { kind: isNumeric ? 'numeric for' : 'generic for', variables, values, body: this.loopBody(), line }
  }

  private loopBounds(): Expression[] {
    const start = this.expressions.expression()
    this.lexer.expect(',')
    const limit = this.expressions.expression()
    return [
      start,
      limit,
      this.lexer.accept(',') ? this.expressions.expression() : { kind: 'constant', value: 1 },
    ]
  }

  private callOrAssignment(): Statement {
    const { lexer } = this
    const first = this.expressions.suffixed()
    if (first.kind === 'suffixed' && endsInCall(first)) return { kind: 'call', call: first }
    const targets = [this.target(first)]
    while (lexer.accept(',')) {
      const next = this.expressions.suffixed()
      this.scopes.checkAssignmentTargets(targets.length)
      targets.push(this.target(next))
    }
    lexer.expect('=')
    return { kind: 'assignment', targets, values: this.expressions.list(), line: lexer.previousLine }
  }

  private target(expression: Expression): Target {
    if (expression.kind === 'global') return expression
    if (expression.kind === 'local' || expression.kind === 'upvalue') {
      expression.variable.isReassigned = true
      return expression
    }
    const last = expression.kind === 'suffixed' ? expression.suffixes.pop() : undefined
    return last?.kind === 'index'
      ? { kind: 'field', table: expression, key: last.key }
      : this.lexer.fail('syntax error')
  }
}
