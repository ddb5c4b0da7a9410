import type { Context } from '../dispatch/context.js'
import { globBytes } from '../glob.js'

/** A client's pattern, once it is known that there is room to compile it. */
export function weighedPattern(memory: Context['memory'], pattern: string): string {
  memory.requireRoom(globBytes(pattern))
  return pattern
}
