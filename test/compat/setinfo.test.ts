import { connect } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../src/server/index.js'
import { has, isRedisOlderThan } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'
import { Wire } from './rig/wire.js'

const SERVERS = {
  async engine() {
    const engine = await createEngine()
    onTestFinished(() => engine.close())
    return engine.openStream()
  },
  async redis() {
    const { host, port, stop } = await startRedis()
    onTestFinished(stop)
    return connect({ host, port })
  },
}

// Redis has had the command since 7.2, so with such a one the same expectations are put to both.
const names = has('redis-server') && !isRedisOlderThan('7.2') ? ['engine', 'redis'] : ['engine']

test.each(names.flatMap((name) => [2, 3].map((protocol) => [name, protocol])))(
  'CLIENT SETINFO on %s in RESP%i',
  async (name, protocol) => {
    const wire = new Wire(await SERVERS[name]())
    const setInfo = async (...args) => String(await wire.call('CLIENT', 'SETINFO', ...args))
    const library = async () => /lib-name=\S* lib-ver=\S*/.exec(await wire.call('CLIENT', 'LIST'))[0]
    await wire.call('HELLO', protocol)
    expect(await setInfo('Lib-Name', 'ioredis(app)')).toBe('OK')
    expect(await library()).toBe('lib-name=ioredis(app) lib-ver=')
    expect(await setInfo('LIB-VER', '1.2')).toBe('OK')
    expect(await setInfo('lib-VER', 'a b')).toBe(
      'Error: ERR lib-VER cannot contain spaces, newlines or special characters.',
    )
    expect(await setInfo('other', 'a b')).toBe("Error: ERR Unrecognized option 'other'")
    expect(await setInfo('LIB-VER')).toBe("Error: ERR wrong number of arguments for 'client|setinfo' command")
    await wire.call('RESET')
    expect(await library()).toBe('lib-name=ioredis(app) lib-ver=1.2')
    await setInfo('LIB-NAME', '')
    expect(await library()).toBe('lib-name= lib-ver=1.2')
    const [info] = await wire.call('COMMAND', 'INFO', 'client|setinfo')
    expect(info.slice(1, 7)).toEqual([4, ['noscript', 'loading', 'stale'], 0, 0, 0, ['@slow', '@connection']])
    wire.close()
  },
)
