import { expect, test } from 'vitest'
import { UNSUPPORTED } from '../../src/engine/dispatch/unsupported.js'
import { anyOrder, describeAgainstRedis, normalised } from './rig/index.js'
import { spell, toCommand } from './rig/commands.js'

const FIELDS_BEFORE_KEY_SPECS = 8
const isNote = (items, i) => items[i - (i % 2)].value === 'notes'

/** An entry of COMMAND INFO without its subcommands, which are compared by name, and without remarks in prose. */
function essentials({ value: [entry] }) {
  if (entry.value === null) return entry
  const specs = entry.value[FIELDS_BEFORE_KEY_SPECS].value.map((spec) => ({
    ...spec,
    value: spec.value.filter((_, i) => !isNote(spec.value, i)),
  }))
  return { ...entry, value: [...entry.value.slice(0, FIELDS_BEFORE_KEY_SPECS), ...specs] }
}

const fieldsOf = (flat) =>
  Object.fromEntries(flat.flatMap((name, at) => (at % 2 ? [] : [[name, flat[at + 1]]])))

/** An argument of COMMAND DOCS as redis-cli would show it. */
function syntaxOf(argument) {
  const { name, type, token, flags = [], arguments: parts } = fieldsOf(argument)
  const value = parts?.map(syntaxOf).join(type === 'oneof' ? '|' : ' ') ?? (type === 'pure-token' ? '' : name)
  const once = `${token === '""' ? '' : (token ?? '')} ${value}`.trim()
  const all = flags.includes('multiple')
    ? `${once} [${flags.includes('multiple_token') ? once : value} ...]`
    : once
  return flags.includes('optional') ? `[${all}]` : all
}

describeAgainstRedis('the command table', (rig) => {
  test('arity, flags, keys, categories and tips are those of Redis', async () => {
    const names = await rig.client.engine.call('COMMAND', 'LIST')
    const results = await rig.client.run(
      names.map((name) => normalised(['COMMAND', 'INFO', name], essentials)),
    )
    expect(
      results.filter(({ engine, redis }) => engine !== redis).map(({ engine, redis }) => ({ engine, redis })),
    ).toEqual([])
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
    const [ours, theirs] = await Promise.all(
      [rig.client.engine, rig.client.redis].map(async (wire) =>
        fieldsOf(await wire.call('COMMAND', 'DOCS', ...names)),
      ),
    )
    const usages = (docs) =>
      names.map((name) => [name, ...(fieldsOf(docs[name]).arguments ?? []).map(syntaxOf)].join(' '))
    expect(usages(ours)).toEqual(usages(theirs))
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
