import { ReplyError } from './resp/reply.js'

export const NOT_INTEGER = 'ERR value is not an integer or out of range'
export const NOT_FLOAT = 'ERR value is not a valid float'

export const syntaxError = () => new ReplyError('ERR syntax error')
export const notInteger = () => new ReplyError(NOT_INTEGER)
export const notFloat = () => new ReplyError(NOT_FLOAT)
export const noSuchKey = () => new ReplyError('ERR no such key')
export const wrongType = () =>
  new ReplyError('WRONGTYPE Operation against a key holding the wrong kind of value')
export const outOfMemory = () => new ReplyError("OOM command not allowed when used memory > 'maxmemory'.")
export const wrongArity = (name: string) =>
  new ReplyError(`ERR wrong number of arguments for '${name}' command`)

/** An argument as an error message shows it. Redis formats with C's `%s`, which ends at a NUL. */
export function excerpt(text: string, longest = Infinity): string {
  const end = text.indexOf('\0')
  return text.slice(0, end < 0 ? longest : Math.min(end, longest))
}

/** For a subcommand that exists but cannot take these arguments. */
export function subcommandSyntaxError([name = '', subcommand = '']: readonly string[]): ReplyError {
  return new ReplyError(
    `ERR unknown subcommand or wrong number of arguments for '${excerpt(subcommand, 128)}'. Try ${name.toUpperCase()} HELP.`,
  )
}
