import type { Engine } from '../engine.js'
import { notifyKeyspaceEvents } from '../settings/general.js'
import type { TypeName } from './value.js'

const CLASS_LETTERS = {
  generic: 'g',
  string: '$',
  list: 'l',
  set: 's',
  hash: 'h',
  zset: 'z',
  stream: 't',
  expired: 'x',
  evicted: 'e',
  miss: 'm',
  new: 'n',
}
type EventClass = keyof typeof CLASS_LETTERS

/** The events that can happen to a key of any type. Every other takes the class of its value. */
const CLASS_OF_EVENT = new Map<string, EventClass>([
  ...[
    'del',
    'expire',
    'persist',
    'rename_from',
    'rename_to',
    'move_from',
    'move_to',
    'copy_to',
    'restore',
  ].map((event) => [event, 'generic'] as const),
  ['sortstore', 'list'],
  ['expired', 'expired'],
  ['evicted', 'evicted'],
  ['keymiss', 'miss'],
  ['new', 'new'],
])

/** Publishes the keyspace events that `notify-keyspace-events` asks for. */
export class Notifications {
  private letters = ''

  constructor(private readonly engine: Pick<Engine, 'settings' | 'pubsub'>) {
    engine.settings.follow(notifyKeyspaceEvents, (letters) => (this.letters = letters))
  }

  send(db: number, key: string, event: string, type: TypeName = 'string'): void {
    const { letters } = this
    if (letters === '' || !letters.includes(CLASS_LETTERS[CLASS_OF_EVENT.get(event) ?? type])) return
    if (letters.includes('K')) this.engine.pubsub.publish(`__keyspace@${db}__:${key}`, event)
    if (letters.includes('E')) this.engine.pubsub.publish(`__keyevent@${db}__:${event}`, key)
  }
}
