import { expect, test } from 'vitest'
import { describeAgainstRedis, normalised, shapeOnly } from './rig/index.js'

const replacing = (command, pattern, replacement = '') =>
  normalised(command, (reply) => ({ ...reply, value: reply.value.replace(pattern, replacement) }))
const OWN_TO_EACH_SERVER =
  /\b(id|addr|laddr|fd|age|idle|qbuf|qbuf-free|\w+-mem|rbs|rbp|obl|oll|omem|events)=\S*/g
const clientInfo = (command) => replacing(command, OWN_TO_EACH_SERVER, '$1')

describeAgainstRedis(
  'connections',
  (rig) => {
    test('unknown commands and wrong numbers of arguments', () =>
      rig.same(
        ...[
          'NOSUCH',
          'nosuch a b',
          'CLIENT',
          'client nosuch',
          'CLIENT ID x',
          'GET',
          'PING a b',
          'ECHO',
          'config|get x',
        ],
        ['x'.repeat(200), 'y'.repeat(100), 'z'.repeat(100), 'w'],
        ['a\r\nb', 'c\0d'],
        [''],
      ))

    test('HELLO', async () => {
      await rig.same(
        shapeOnly('HELLO'),
        'HELLO 4',
        'HELLO x',
        'HELLO 2 AUTH a',
        'HELLO 2 SETNAME',
        'HELLO 2 AUTH a b',
      )
      await rig.same(
        shapeOnly('HELLO 3 AUTH default any SETNAME me'),
        'CLIENT GETNAME',
        'GET none',
        'RESET',
        'GET none',
      )
    })

    test('a password', async () => {
      await rig.same('AUTH x', 'AUTH default x', 'AUTH other x', 'AUTH a b c')
      await rig.configure({ requirepass: 'secret' })
      await rig.same(
        'PING',
        'RESET',
        'PING',
        'NOSUCH',
        'GET',
        'HELLO 3',
        'EXEC',
        'AUTH wrong',
        'AUTH other secret',
      )
      await rig.same(
        'AUTH secret',
        'PING',
        'AUTH wrong',
        'PING',
        'RESET',
        shapeOnly('HELLO 3 AUTH default secret'),
        'PING',
      )
    })

    test('names and descriptions', async () => {
      await rig.same(
        'CLIENT GETNAME',
        ['CLIENT', 'SETNAME', 'a b'],
        'CLIENT SETNAME me',
        'SELECT 3',
        'CLIENT NO-EVICT on',
      )
      await rig.same(clientInfo('CLIENT INFO'), 'CLIENT GETREDIR', 'CLIENT TRACKINGINFO', 'CLIENT NO-EVICT x')
      await (await rig.connect()).same('SUBSCRIBE a', 'PSUBSCRIBE b')
      await rig.same(
        clientInfo('CLIENT LIST TYPE pubsub'),
        'CLIENT LIST TYPE x',
        'CLIENT LIST ID x',
        'CLIENT LIST ID 99999',
      )
      await rig.same('CLIENT LIST x', 'CLIENT LIST TYPE master')
    })

    test('CLIENT KILL', async () => {
      const victim = await rig.connect()
      await victim.same('SUBSCRIBE a')
      for (const filter of [
        '1.2.3.4:5',
        'ID 0',
        'ID x',
        'TYPE x',
        'USER x',
        'SKIPME x',
        'x y',
        'ID 1 x',
        'LADDR x',
      ]) {
        await rig.same(`CLIENT KILL ${filter}`)
      }
      expect(await rig.same('CLIENT KILL TYPE pubsub USER default')).toBe(1)
      await victim.receive()
      expect(victim.engine.closed).toBe(true)
    })

    test('CLIENT REPLY', async () => {
      rig.client.send(
        'CLIENT REPLY SKIP',
        'INCR n',
        'INCR n',
        'CLIENT REPLY OFF',
        'INCR n',
        'NOSUCH',
        'CLIENT REPLY SKIP',
      )
      rig.client.send(
        'INCR n',
        'CLIENT REPLY ON',
        'CLIENT REPLY x',
        'CLIENT REPLY SKIP',
        'CLIENT REPLY SKIP',
        'INCR n',
        'INCR n',
      )
      expect((await rig.client.drain()).at(-1)).toBe(6)
    })

    test('CLIENT UNBLOCK', async () => {
      const blocked = await rig.connect()
      await rig.same(
        'CLIENT UNBLOCK x',
        'CLIENT UNBLOCK 99999',
        'CLIENT UNBLOCK 1 x',
        'CLIENT UNBLOCK 1 ERROR x',
      )
      for (const reason of ['TIMEOUT', 'ERROR']) {
        const ids = {
          engine: await blocked.engine.call('CLIENT', 'ID'),
          redis: await blocked.redis.call('CLIENT', 'ID'),
        }
        await blocked.block('BLPOP none 0')
        for (const side in ids)
          expect(await rig.client[side].call('CLIENT', 'UNBLOCK', ids[side], reason)).toBe(1)
        await blocked.receive()
      }
    })

    test('CLIENT PAUSE holds back writes and lets reads through', async () => {
      const writer = await rig.connect()
      await rig.same(
        'CLIENT PAUSE x',
        'CLIENT PAUSE -1',
        'CLIENT PAUSE 1 x',
        'CLIENT PAUSE 1 ALL x',
        'CLIENT PAUSE 60000 WRITE',
      )
      await writer.block('SET k v')
      await rig.same('GET k', 'CLIENT UNPAUSE')
      await writer.receive()
      expect(await rig.same('GET k')).toBe('v')
    })

    test('timeouts of blocking commands', async () => {
      await rig.same('RPUSH l a b c d e f g h')
      for (const timeout of ['-1', '-0.0001', 'x', '', '0x10', '9223372036854775']) {
        await rig.same(['BLPOP', 'l', timeout])
      }
    })

    test('QUIT answers, then closes without running what follows', async () => {
      const client = await rig.connect()
      client.send('QUIT', 'SET k v')
      await client.receive(2)
      expect(await rig.same('EXISTS k')).toBe(0)
    })

    test('every type of reply', async () => {
      const types = 'string integer double bignum null array set map verbatim true false nosuch'.split(' ')
      await rig.same(...types.map((type) => `DEBUG PROTOCOL ${type}`))
      rig.client.send('DEBUG PROTOCOL attrib', 'DEBUG PROTOCOL push')
      await rig.client.drain()
    })

    test.each([
      'PING\r\n\r\n  \nECHO a\n',
      'ECHO "a\\x41\\n\\q\\"b"\r\nECHO \'a\\\'\\n\'\r\nECHO a"b c"\r\nECHO ""\r\n',
      '*0\r\n*-5\r\n*1\r\n$4\r\nPING\r\n',
      '*2\r\n$4\r\nECHO\r\n$0\r\n\r\n',
      'ECHO "open\r\n',
      'ECHO "a"b\r\n',
      '*x\r\n',
      '*01\r\n',
      '*3000000000\r\n',
      '*1\r\n+PING\r\n',
      '*1\r\n\r\n',
      '*1\r\n$-1\r\n',
      '*1\r\n$\r\n',
      '*1\r\n$536870913\r\n',
      'POST / HTTP/1.1\r\nSET k v\r\n',
      'Host: example.com\r\nSET k v\r\n',
    ])('the bytes %j', async (bytes) => {
      rig.client.write(bytes)
      await rig.client.drain()
      expect(await (await rig.connect()).same('EXISTS k')).toBe(0)
    })

    test.each(['', '*', '*1\r\n$'])('an endless line after %j', async (start) => {
      rig.client.write(start.padEnd(64 * 1024 + 8, '1'))
      expect((await rig.client.receive())[0].message).toMatch(/too big/)
    })

    test.each(['*11\r\n', '*1\r\n$16385\r\n'])('%j before the password', async (bytes) => {
      await rig.configure({ requirepass: 'secret' })
      await rig.same('RESET')
      rig.client.write(bytes)
      expect((await rig.client.receive(2))[0].message).toMatch(/unauthenticated/)
    })
  },
  { config: { 'enable-debug-command': 'yes' } },
)
