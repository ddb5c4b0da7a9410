import { afterEach, beforeEach, vi } from 'vitest'
import { systemClock } from '../../../src/base/clock.js'
import { seededRandom } from '../../../src/base/random.js'
import { Target } from '../../../src/engine/effects.js'
import { createCommandTable } from '../../../src/engine/commands/index.js'
import { Engine } from '../../../src/engine/engine.js'
import { Settings } from '../../../src/engine/settings/settings.js'
import { encodeCommand, plain, readReply } from '../../compat/rig/wire.js'

export const START = Date.UTC(2030, 0, 1)

export function useFakeTime() {
  beforeEach(() => void vi.useFakeTimers({ now: START }))
  afterEach(() => void vi.useRealTimers())
}

const toArgv = (command) => (typeof command === 'string' ? command.split(' ') : command.map(String))

/** A session and the transport under it. The engine answers synchronously, so tests need not wait. */
class Client {
  address = '127.0.0.1:1'
  localAddress = '127.0.0.1:2'
  isLocal = true
  /** Latin1 bytes written and not yet read. */
  unread = ''
  writes = 0
  state = 'open'
  isPaused = false
  /** Whether written bytes count as buffered until they are read. */
  isSlow = false
  session

  constructor(engine) {
    this.session = engine.connect(this)
  }

  write(bytes) {
    this.unread += bytes.toString('latin1')
    this.writes++
  }
  bufferedBytes = () => (this.isSlow ? this.unread.length : 0)
  end = () => (this.state = 'ended')
  destroy = () => (this.state = 'destroyed')
  pause = () => (this.isPaused = true)
  resume = () => (this.isPaused = false)

  feed(bytes) {
    this.session.receive(Buffer.from(bytes, 'latin1'))
  }

  send(...commands) {
    this.feed(commands.map((command) => encodeCommand(toArgv(command))).join(''))
  }

  /** The replies that have come, as plain JavaScript. */
  replies() {
    const replies = []
    for (let next = readReply(this.unread); next; next = readReply(this.unread, next[1]))
      replies.push(plain(next[0]))
    this.unread = ''
    return replies
  }

  /** Sends the commands and gives the last reply. */
  call(...commands) {
    this.send(...commands)
    return this.replies().at(-1)
  }

  info(field) {
    return new RegExp(`^${field}:(.*)`, 'm').exec(this.call('INFO everything'))?.[1]
  }
}

export function startEngine(directives = {}, clock = systemClock) {
  const settings = new Settings()
  for (const [name, value] of Object.entries(directives)) settings.load(name, String(value))
  const logged = []
  const engine = new Engine({
    clock,
    random: seededRandom(1),
    commands: createCommandTable(),
    settings,
    log: (_, text) => logged.push(text),
  })
  const connect = () => new Client(engine)
  return { engine, connect, client: connect(), logged }
}

/** Collects each atomic unit of effects as one line. */
export function recordEffects(engine, target = Target.log) {
  const units = []
  engine.effects.subscribe(target, (effects) =>
    units.push(effects.map(({ argv }) => argv.join(' ')).join('; ')),
  )
  return units
}

export const range = (length, make = (index) => index) => Array.from({ length }, (_, index) => make(index))
