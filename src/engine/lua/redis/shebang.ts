import { Flag } from '../../dispatch/command.js'
import { excerpt } from '../../errors.js'
import { ReplyError } from '../../resp/reply.js'
import { splitArguments } from '../../resp/split-arguments.js'

export const FLAGS = ['no-writes', 'allow-oom', 'allow-stale', 'no-cluster', 'allow-cross-slot-keys'] as const

export type ScriptFlags = ReadonlySet<(typeof FLAGS)[number]>

export interface Shebang {
  /** `undefined` for a script without a shebang, which is judged command by command instead. */
  readonly flags: ScriptFlags | undefined
  /** The Lua that follows. It keeps the line break, so that line numbers stay right. */
  readonly source: string
}

/** Reads a first line such as `#!lua flags=no-writes,allow-stale`. */
export function readShebang(body: string): Shebang | ReplyError {
  if (!body.startsWith('#!')) return { flags: undefined, source: body }
  const end = excerpt(body).indexOf('\n')
  if (end < 0) return new ReplyError('ERR Invalid script shebang')
  const [engine, ...options] = splitArguments(body.slice(0, end)) ?? []
  if (engine === undefined) return new ReplyError('ERR Invalid engine in script shebang')
  if (engine !== '#!lua') return new ReplyError(`ERR Unexpected engine in script shebang: ${engine}`)

  const flags = new Set<(typeof FLAGS)[number]>()
  for (const option of options) {
    if (!option.startsWith('flags=')) return new ReplyError(`ERR Unknown lua shebang option: ${option}`)
    const list = option.slice('flags='.length)
    for (const name of list === '' ? [] : list.split(',')) {
      const flag = FLAGS.find((known) => known === name)
      if (flag === undefined) return new ReplyError(`ERR Unexpected flag in script shebang: ${name}`)
      flags.add(flag)
    }
  }
  return { flags, source: body.slice(end) }
}

/** The flags by which to admit a command with `commandFlags` that runs a script with `flags`. */
export function admissionFlags(commandFlags: number, flags: ScriptFlags | undefined): number {
  let admitted = commandFlags & ~Flag.stale
  if (flags === undefined) return admitted
  admitted &= ~Flag.may_replicate
  if (flags.has('allow-stale')) admitted |= Flag.stale
  if (flags.has('no-writes')) return admitted
  return admitted | Flag.write | (flags.has('allow-oom') ? 0 : Flag.denyoom)
}
