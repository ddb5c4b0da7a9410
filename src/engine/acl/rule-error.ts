/** A rule that a user cannot take. The message says why, in Redis's words, and never holds a password. */
export class RuleError extends Error {
  /** The rule, and its place among those given. A selector is one rule. */
  rule = ''
  position = 0
}

export class UnclosedSelector extends RuleError {
  constructor(override rule: string) {
    super('Unmatched parenthesis in selector definition')
  }
}

export const badSyntax = () => new RuleError('Syntax error')
