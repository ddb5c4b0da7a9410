import { expect, test } from 'vitest'
import { UNSUPPORTED } from '../../src/engine/dispatch/unsupported.js'
import { anyOrder, describeAgainstRedis } from './rig/index.js'
import { spell, toCommand } from './rig/commands.js'
import { differingInfo, fieldsOf, usagesOf } from './rig/command-docs.js'
import { ADDED_COMMANDS, EXTENDED_COMMANDS } from './rig/later.js'

describeAgainstRedis('the command table', (rig) => {
  test('arity, flags, keys, categories and tips are those of Redis', async () => {
    const names = await rig.client.engine.call('COMMAND', 'LIST')
    const differing = await differingInfo(rig.client, names)
    expect(differing.map(({ name }) => name).sort(), JSON.stringify(differing)).toEqual(
      [...ADDED_COMMANDS, ...EXTENDED_COMMANDS].sort(),
    )
    for (const { name, engine, redis } of differing) {
      if (ADDED_COMMANDS.includes(name)) expect(redis).toMatch(/^(\$-1|_)$/)
      else expect(engine).toBe(redis.replace(':3,', ':-3,'))
    }
  })

  test('every command of the data groups is there, or is refused with the reason', async () => {
    const ours = new Set(await rig.client.engine.call('COMMAND', 'LIST'))
    const left = Object.values(UNSUPPORTED).flat()
    const groups = 'string bitmap hash list set sortedset stream pubsub transaction geo hyperloglog scripting'
    for (const group of groups.split(' ')) {
      const theirs = await rig.client.redis.call('COMMAND', 'LIST', 'FILTERBY', 'ACLCAT', group)
      expect(theirs.filter((name) => !ours.has(name) && !left.includes(name))).toEqual([])
    }
    for (const name of left)
      expect((await rig.client.engine.call(...name.split('|'))).message).toMatch(/does not support/)
  })

  test('the keys of a request', async () => {
    const requests = [
      ...[
        'GET k',
        'GET a b',
        'SET k v',
        'SET k v GET',
        'MSET a 1 b 2',
        'RENAME a b',
        'BITOP AND d a b',
        'PING a',
        'NOSUCH a',
      ],
      ...[
        'BITFIELD k GET u8 0',
        'BITFIELD k SET u8 0 1',
        'MEMORY USAGE k',
        'OBJECT ENCODING k',
        'SPUBLISH c m',
        'LCS a b',
      ],
      ...[
        'EVAL s 2 a b c',
        'EVAL s 0',
        'EVAL s 3 a',
        'ZUNIONSTORE d 2 a b',
        'ZUNIONSTORE d 3 a b',
        'ZUNION x a',
        'LMOVE a b LEFT LEFT',
      ],
      ...[
        'BLPOP a b 0',
        'BLMPOP 0 2 a b LEFT',
        'XREAD COUNT 1 STREAMS a b 0 0',
        'XGROUP CREATE k g $',
        'SORT a BY b STORE c',
      ],
      ...['PFCOUNT a b', 'PFMERGE a b c', 'PFDEBUG DECODE a', 'GEORADIUS a 0 0 1 m'],
      ...['GEORADIUS a 0 0 1 m STORE b', 'GEORADIUS a 0 0 1 m STORE b STOREDIST c'],
      ...['GEORADIUSBYMEMBER a store 1 m ASC STOREDIST b', 'GEOSEARCHSTORE a b FROMMEMBER m BYRADIUS 1 m'],
    ]
    const commands = requests.flatMap((each) => [
      `COMMAND GETKEYS ${each}`,
      `COMMAND GETKEYSANDFLAGS ${each}`,
    ])
    for (const { command, engine, redis } of await rig.client.run(commands.map(toCommand))) {
      expect.soft(engine, spell(command)).toBe(redis)
    }
  })

  test('COMMAND DOCS gives each command a summary, and the syntax that Redis gives', async () => {
    const names = await rig.client.engine.call('COMMAND', 'LIST')
    const shared = names.filter((name) => !ADDED_COMMANDS.includes(name))
    const extend = (usage, at) => (EXTENDED_COMMANDS.includes(shared[at]) ? `${usage} [WITHSCORE]` : usage)
    expect(await usagesOf(rig.client.engine, shared)).toEqual(
      (await usagesOf(rig.client.redis, shared)).map(extend),
    )
    const ours = fieldsOf(await rig.client.engine.call('COMMAND', 'DOCS', ...names))
    expect(names.filter((name) => !fieldsOf(ours[name]).summary)).toEqual([])
  })

  test('lists and look-ups', () =>
    rig.same(
      anyOrder('COMMAND LIST FILTERBY PATTERN OBJ*'),
      anyOrder('COMMAND LIST FILTERBY ACLCAT Bitmap'),
      ...[
        'COMMAND LIST FILTERBY MODULE x',
        'COMMAND LIST FILTERBY x y',
        'COMMAND LIST x',
        'COMMAND DOCS nosuch',
      ],
      'COMMAND INFO GET nosuch get|x config|get|x Config|Get',
    ))
})
