// Chains that Lua lets grow without limit (a + b + …, a.b.c…, elseif) are lists, so that nothing recurses along them.

export interface Variable {
  /** Unique in the chunk. The generated code knows the variable by this alone. */
  readonly id: number
  readonly name: string
  isUsed: boolean
  isReassigned: boolean
}

export type Constant = undefined | boolean | number | string

export interface FunctionNode {
  kind: 'function'
  parameters: Variable[]
  isVararg: boolean
  /** Lua 5.0's `arg`: a table of the extra arguments, but nil in a function that uses `...`. */
  legacyArg?: { variable: Variable; isFilled: boolean }
  body: Statement[]
}

export interface IndexSuffix {
  kind: 'index'
  key: Expression
  line: number
}

export interface CallSuffix {
  kind: 'call'
  method?: IndexSuffix
  args: Expression[]
  line: number
}

export interface Suffixed {
  kind: 'suffixed'
  base: Expression
  suffixes: (IndexSuffix | CallSuffix)[]
}

export interface BinaryStep {
  operator: string
  right: Expression
  line: number
}

export interface TableField {
  key?: Expression
  value: Expression
  line: number
}

export type Name =
  { kind: 'local' | 'upvalue'; variable: Variable } | { kind: 'global'; name: string; line: number }

export type Expression =
  | Name
  | FunctionNode
  | Suffixed
  | { kind: 'constant'; value: Constant }
  | { kind: 'vararg' }
  | { kind: 'parenthesized'; inner: Expression }
  | { kind: 'table'; fields: TableField[] }
  | { kind: 'unary'; operator: string; operand: Expression; line: number }
  | { kind: 'binary'; first: Expression; steps: BinaryStep[] }

export type Target = Name | { kind: 'field'; table: Expression; key: Expression }

export type Statement =
  | { kind: 'local'; variables: Variable[]; values: Expression[] }
  | { kind: 'local function'; variable: Variable; value: FunctionNode }
  | { kind: 'assignment'; targets: Target[]; values: Expression[]; line: number }
  | { kind: 'call'; call: Suffixed }
  | { kind: 'do'; body: Statement[] }
  | { kind: 'if'; branches: { condition: Expression; body: Statement[] }[]; otherwise: Statement[] }
  | { kind: 'while' | 'repeat'; condition: Expression; body: Statement[]; line: number }
  | {
      kind: 'numeric for' | 'generic for'
      variables: Variable[]
      values: Expression[]
      body: Statement[]
      line: number
    }
  | { kind: 'return'; values: Expression[] }
  | { kind: 'break' }

export function endsInCall({ suffixes }: Suffixed): boolean {
  return suffixes.at(-1)?.kind === 'call'
}
