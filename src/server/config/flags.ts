import { configError, type Directive, toBytes } from './directive.js'

export interface CommandLine {
  file: string | undefined
  directives: Directive[]
}

/** Reads `[redis.conf] [--directive value…]`, as redis-server does. `--directive=value` works too. */
export function parseFlags(args: readonly string[]): CommandLine {
  const file = args[0]?.startsWith('--') ? undefined : args[0]
  const directives: Directive[] = []
  for (const arg of args.slice(file === undefined ? 0 : 1)) {
    const current = directives.at(-1)
    // A value may itself begin with two dashes, as a password can. Only `--save` is of use without one.
    const awaitsValue = current?.args.length === 0 && current.name !== 'save'
    const flag = awaitsValue ? null : /^--([^=\s]+)(?:[=\s](.*))?$/s.exec(arg)
    if (flag) {
      const [, name = '', value] = flag
      const values = value === undefined ? [] : [toBytes(value)]
      directives.push({ name: name.toLowerCase(), args: values, origin: `--${name}` })
    } else if (current) current.args.push(toBytes(arg))
    else throw configError(arg, 'expected a --directive; only the first argument can be a config file')
  }
  for (const directive of directives) {
    if (directive.name === 'save' && directive.args.length === 0) directive.args.push('')
  }
  return { file, directives }
}
