import type { Name, Variable } from './ast.js'
import type { Lexer } from './lexer.js'

// Lua 5.1's own limits. They also bound how deep the parser and the generated code nest.
const MAX_LOCALS = 200
const MAX_UPVALUES = 60
const MAX_REGISTERS = 250
const MAX_NESTING = 200

class FunctionScope {
  readonly locals: Variable[] = []
  readonly upvalues = new Set<Variable>()
  /** Values that wait in registers above the locals, such as the arguments read so far. */
  temporaries = 0
  loops = 0
  isVararg = false
  usesVararg = false

  constructor(
    readonly parent: FunctionScope | undefined,
    readonly line: number,
  ) {}
}

/** What the parser knows about the place it has reached: which names are in reach, and how near the limits are. */
export class Scopes {
  current = new FunctionScope(undefined, 0)
  readonly globalsUsed = new Set<string>()
  private nesting = 0
  private variables = 0

  constructor(private readonly lexer: Lexer) {}

  descend(): void {
    if (++this.nesting > MAX_NESTING) this.lexer.fail('chunk has too many syntax levels', '')
  }

  ascend(): void {
    this.nesting--
  }

  openFunction(line: number): FunctionScope {
    return (this.current = new FunctionScope(this.current, line))
  }

  closeFunction(): void {
    this.current = this.current.parent ?? this.current
  }

  /** Locals brought into reach during `parse` go out of reach after it. */
  block<T>(parse: () => T): T {
    const { locals } = this.current
    const count = locals.length
    const parsed = parse()
    locals.length = count
    return parsed
  }

  /** A variable that is not in reach yet. `earlier` counts those of the same statement. */
  declare(name: string, earlier = 0): Variable {
    if (this.current.locals.length + earlier >= MAX_LOCALS) this.failOnLimit(MAX_LOCALS, 'local variables')
    return { id: this.variables++, name, isUsed: false, isReassigned: false }
  }

  activate(...variables: Variable[]): void {
    this.current.locals.push(...variables)
  }

  resolve(name: string): Name {
    for (let owner: FunctionScope | undefined = this.current; owner; owner = owner.parent) {
      const variable = owner.locals.findLast((local) => local.name === name)
      if (variable === undefined) continue
      variable.isUsed = true
      for (let user = this.current; user !== owner; user = user.parent ?? owner) {
        if (user.upvalues.add(variable).size > MAX_UPVALUES) this.failOnLimit(MAX_UPVALUES, 'upvalues', user)
      }
      return { kind: owner === this.current ? 'local' : 'upvalue', variable }
    }
    this.globalsUsed.add(name)
    return { kind: 'global', name, line: this.lexer.previousLine }
  }

  holdRegister(): void {
    if (this.current.locals.length + ++this.current.temporaries >= MAX_REGISTERS) {
      this.lexer.fail('function or expression too complex')
    }
  }

  checkAssignmentTargets(count: number): void {
    const limit = MAX_NESTING - this.nesting
    if (count > limit) this.failOnLimit(limit, 'variables in assignment')
  }

  private failOnLimit(limit: number, what: string, scope = this.current): never {
    const where = scope.parent ? `function at line ${scope.line}` : 'main function'
    this.lexer.fail(`${where} has more than ${limit} ${what}`, '')
  }
}
