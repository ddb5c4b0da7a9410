import { excerpt } from '../errors.js'
import { ReplyError } from '../resp/reply.js'
import { splitArguments } from '../resp/split-arguments.js'

export const ENGINE_NAME = 'LUA'
export const NAME = /^\w+$/
/** Redis says this of a function's name too. */
export const BAD_NAME =
  'Library names can only contain letters, numbers, or underscores(_) and must be at least one character long'

/** Reads a first line such as `#!lua name=stock`. The source keeps the line break, so that line numbers stay right. */
export function readMetadata(code: string): { name: string; source: string } {
  if (!code.startsWith('#!')) throw new ReplyError('ERR Missing library metadata')
  const end = excerpt(code).indexOf('\n')
  const [shebang, ...options] = (end < 0 ? undefined : splitArguments(code.slice(0, end))) ?? []
  if (shebang === undefined) throw new ReplyError('ERR Invalid library metadata')

  let name: string | undefined
  for (const option of options) {
    if (!/^name=/i.test(option)) throw new ReplyError(`ERR Invalid metadata value given: ${excerpt(option)}`)
    if (name !== undefined)
      throw new ReplyError('ERR Invalid metadata value, name argument was given multiple times')
    name = option.slice('name='.length)
  }
  if (name === undefined) throw new ReplyError('ERR Library name was not given')
  if (!NAME.test(name)) throw new ReplyError(`ERR ${BAD_NAME}`)
  const engine = shebang.slice('#!'.length)
  if (engine.toUpperCase() !== ENGINE_NAME) throw new ReplyError(`ERR Engine '${engine}' not found`)
  return { name, source: code.slice(end) }
}
