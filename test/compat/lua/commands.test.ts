import { expect, test } from 'vitest'
import { describeAgainstRedis } from '../rig/index.js'

const GET = "return redis.call('GET', 'k')"
const SET = "return redis.call('SET', 'k', 'v')"
const withFlags = (flags, script) => `#!lua flags=${flags}\n${script}`

describeAgainstRedis(
  'the scripting commands',
  (rig) => {
    test('the count of keys is checked', async () => {
      for (const command of ['EVAL', 'EVAL_RO', 'EVALSHA', 'EVALSHA_RO']) {
        for (const text of ['return {KEYS, ARGV}', 'f'.repeat(40)]) {
          await rig.same(...[0, 1, 2, 3, -1, 'x'].map((count) => [command, text, count, 'a', 'b']), [
            command,
            text,
          ])
        }
      }
    })

    test('a script is cached until SCRIPT FLUSH, under its SHA in either case', async () => {
      const sha = await rig.same(['SCRIPT', 'LOAD', 'return "\xff"'])
      await rig.same(
        ['EVALSHA', sha, 0],
        ['EVALSHA_RO', sha.toUpperCase(), 0],
        ['SCRIPT', 'EXISTS', sha, 'x', sha.toUpperCase()],
      )
      await rig.same('SCRIPT FLUSH x', 'SCRIPT FLUSH SYNC ASYNC', 'SCRIPT FLUSH async', ['EVALSHA', sha, 0])
      await rig.same(['EVAL', 'return "\xff"', 0], ['EVALSHA', sha, 0], 'SCRIPT FLUSH', [
        'SCRIPT',
        'EXISTS',
        sha,
      ])
    })

    test('the other subcommands answer alike', () =>
      rig.same(
        'SCRIPT KILL',

        'SCRIPT x',
        'SCRIPT',
        'SCRIPT LOAD',
        'SCRIPT LOAD x',
      ))

    test('SCRIPT DEBUG takes only its modes', async () => {
      // One at a time: Redis refuses it in a pipeline.
      for (const mode of ['no', 'x']) await rig.same(['SCRIPT', 'DEBUG', mode])
    })

    test('every type of reply passes through a script', async () => {
      await rig.same('DEBUG SET-DISABLE-DENY-SCRIPTS 1')
      for (const type of 'string integer double bignum null array set map attrib verbatim true false'.split(
        ' ',
      )) {
        for (const version of [2, 3]) {
          await rig.same([
            'EVAL',
            `redis.setresp(${version}) return redis.call('DEBUG', 'PROTOCOL', '${type}')`,
            0,
          ])
        }
      }
      await rig.same('DEBUG SET-DISABLE-DENY-SCRIPTS 0', [
        'EVAL',
        "return redis.call('DEBUG', 'PROTOCOL', 'true')",
        0,
      ])
    })

    test('a bad shebang is refused', async () => {
      const lines = [
        '#!',
        '#!js',
        '#!lua x',
        '#!lua "',
        '#!lua flags=',
        '#!lua flags=a',
        '#!lua flags=allow-oom,',
        '#! lua',
        '#!LUA',
        '#!lua\r',
        '#',
      ]
      await rig.same(['EVAL', '#!lua', 0], ...lines.map((line) => ['EVAL', `${line}\nerror('a')`, 0]))
    })

    test('a read-only script cannot write or publish', async () => {
      for (const script of [GET, SET, "return redis.pcall('PUBLISH', 'c', 'm')"]) {
        for (const text of [script, withFlags('', script), withFlags('no-writes,no-cluster', script)]) {
          await rig.same(['EVAL', text, 0], ['EVAL_RO', text, 0])
        }
      }
    })

    test('on a full server a script is judged by its shebang, or else by its first write', async () => {
      await rig.configure({ maxmemory: 1 })
      for (const script of [GET, SET, `redis.call('DEL', 'k') ${SET}`]) {
        for (const text of [
          script,
          ...['', 'allow-oom', 'no-writes'].map((flags) => withFlags(flags, script)),
        ]) {
          await rig.same(['EVAL', text, 0], ['EVAL_RO', text, 0])
        }
      }
    })

    test('SELECT and setresp end with the script', () =>
      rig.same(
        ['EVAL', `redis.call('SELECT', 1) redis.setresp(3) ${SET}`, 0],
        'GET k',
        ['EVAL', `return type((function() ${GET} end)())`, 0],
        'SELECT 1',
        ['EVAL', GET, 0],
      ))

    test('writes before an error stay', async () => {
      expect(await rig.same(['EVAL', "redis.call('SET', 'k', 'v') error('late')", 0], 'GET k')).toBe('v')
    })

    test('a script runs inside a transaction', () =>
      rig.same('MULTI', ['EVAL', SET, 0], ['EVAL', 'x', 0], 'EXEC'))

    test('a client blocked on a key is served after the script', async () => {
      const other = await rig.connect()
      await other.block('BLPOP list 0')
      await rig.same(['EVAL', "redis.call('RPUSH', 'list', 'a', 'b') return redis.call('LPOP', 'list')", 0])
      expect(await other.receive()).toEqual([['list', 'b']])
    })

    test.each([
      "redis.call('INCR', 'k')",
      "redis.pcall('INCR', 'k')",
      "return redis.pcall('INCR', 'k')",
      "redis.call('INCR')",
      "redis.pcall('NOPE')",
      "return redis.error_reply('MY error')",
      "return {1, {err = 'MY error'}}",
      "error('a')",
    ])('errors are counted alike for %s', async (script) => {
      await rig.same('SET k v', 'CONFIG RESETSTAT', ['EVAL', script, 0])
      const [engine, redis] = await Promise.all(
        [rig.client.engine, rig.client.redis].map(async (wire) =>
          (await wire.call('INFO', 'errorstats', 'commandstats'))
            .replaceAll(/usec\w*=[\d.]+/g, '')
            .match(/^(errorstat|cmdstat_(eval|incr)).*/gm)
            .sort(),
        ),
      )
      expect(engine).toEqual(redis)
    })
  },
  { config: { 'enable-debug-command': 'yes' } },
)
