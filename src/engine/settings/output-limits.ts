import { parseInteger } from '../numbers/integers.js'
import { parseMemory, type Setting, SettingError } from './setting.js'

/** A client is closed when its unread output reaches `hard` bytes, or stays at `soft` for `softSeconds`. 0 is no limit. */
export interface OutputLimit {
  readonly hard: number
  readonly soft: number
  readonly softSeconds: number
}

export type ClientClass = 'normal' | 'slave' | 'pubsub'

const MEGABYTE = 1024 * 1024

export function parseClientClass(text: string): ClientClass | 'master' | undefined {
  const name = text.toLowerCase()
  if (name === 'replica') return 'slave'
  return (['normal', 'slave', 'pubsub', 'master'] as const).find((each) => each === name)
}

export const outputBufferLimits: Setting<Readonly<Record<ClientClass, OutputLimit>>> = {
  name: 'client-output-buffer-limit',
  multiArgument: true,
  initial: {
    normal: { hard: 0, soft: 0, softSeconds: 0 },
    slave: { hard: 256 * MEGABYTE, soft: 64 * MEGABYTE, softSeconds: 60 },
    pubsub: { hard: 32 * MEGABYTE, soft: 8 * MEGABYTE, softSeconds: 60 },
  },
  parse(text, current) {
    const words = text.split(' ')
    if (words.length % 4 !== 0)
      throw new SettingError('Wrong number of arguments in buffer limit configuration.')
    const limits = { ...current }
    for (let at = 0; at < words.length; at += 4) {
      const clientClass = parseClientClass(words[at]!)
      if (clientClass === undefined || clientClass === 'master') {
        throw new SettingError('Invalid client class specified in buffer limit configuration.')
      }
      const [hard, soft] = words.slice(at + 1, at + 3).map(parseMemory)
      const softSeconds = parseInteger(words[at + 3]!) ?? -1
      if (hard === undefined || soft === undefined || softSeconds < 0) {
        throw new SettingError('Error in hard, soft or soft_seconds setting in buffer limit configuration.')
      }
      limits[clientClass] = { hard, soft, softSeconds }
    }
    return limits
  },
  format: (limits) =>
    Object.entries(limits)
      .map(([name, { hard, soft, softSeconds }]) => `${name} ${hard} ${soft} ${softSeconds}`)
      .join(' '),
}
