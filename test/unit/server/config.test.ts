import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import fc from 'fast-check'
import { afterAll, describe, expect, test } from 'vitest'
import { HoldfastError } from '../../../src/base/errors.js'
import { configure } from '../../../src/server/config/apply.js'
import { parseConfig, readConfigFile } from '../../../src/server/config/file.js'
import { parseFlags } from '../../../src/server/config/flags.js'
import { rewriteConfig } from '../../../src/server/config/rewrite.js'
import { dataServices } from '../../../src/server/services.js'

const folder = mkdtempSync(join(tmpdir(), 'holdfast-config-'))
afterAll(() => rmSync(folder, { recursive: true }))

function save(name, contents) {
  writeFileSync(join(folder, name), contents)
  return join(folder, name)
}

function valuesOf(directives) {
  const { settings } = configure(directives, dataServices)
  return Object.fromEntries(settings.all().map((each) => [each.name, each.format(settings.get(each))]))
}

const read = (contents) => valuesOf(readConfigFile(save('redis.conf', contents)))

describe('a config file', () => {
  const CLEAN = '# A comment\nport 7000\nmaxmemory 1gb\nmaxmemory-policy allkeys-lru\nprotected-mode no\n'

  test('sets what it says', () => {
    expect(read(CLEAN)).toMatchObject({
      port: '7000',
      maxmemory: '1073741824',
      'maxmemory-policy': 'allkeys-lru',
      'protected-mode': 'no',
    })
  })

  test.each([
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['a BOM', `\ufeff${CLEAN}`],
    ['upper case', CLEAN.toUpperCase()],
    ['tabs and indents', CLEAN.replaceAll(' ', '\t ').replace(/^/gm, '  ')],
    ['double quotes', CLEAN.replace(/ (\S+)$/gm, ' "$1"')],
    ['single quotes', CLEAN.replace(/ (\S+)$/gm, " '$1'")],
    ['no last line break', CLEAN.trimEnd()],
    ['a latin1 comment with a stray quote', Buffer.from(`# caf\xe9's\n${CLEAN}`, 'latin1')],
  ])('reads the same with %s', (_, contents) => {
    expect(read(contents)).toEqual(read(CLEAN))
  })

  test('keeps a password byte for byte', () => {
    expect(read('requirepass "Pä #\\x00\\""').requirepass).toBe('P\xc3\xa4 #\0"')
  })

  test('adds up save lines, and starts afresh after an empty one', () => {
    expect(read('save 900 1\nsave 60 100').save).toBe('900 1 60 100')
    expect(read('save 900 1\nsave ""\nsave 60 100').save).toBe('60 100')
  })

  test('names each directive without effect once', () => {
    const directives = parseConfig('daemonize yes\nio-threads 4\nDAEMONIZE no\nhz 20', 'redis.conf')
    expect(configure(directives, dataServices).ignored).toEqual(['daemonize', 'io-threads'])
  })

  test.each([
    ['maxmemry 1gb', 'unknown directive "maxmemry"'],
    ['port=7000', 'the line must go on after "port" with a space'],
    ['port 70000', 'bad value for port: argument must be between 0 and 65535'],
    ['port', 'port needs a value'],
    ['port 7000 # mine', 'port takes one value, not 3; a comment needs a line of its own'],
    ['bind 127.0.0.1 # mine', 'bad value for bind'],
    ['requirepass two words', 'requirepass takes one value, not 2; put quotes around'],
    ['requirepass "open', 'a quote is not closed'],
    ['maxmemory 1.5gb', 'bad value for maxmemory'],
    ['rename-command FLUSHALL ""', 'rename-command needs renaming'],
    ['loadmodule bloom.so', 'loadmodule needs modules'],
    ['include missing.conf', 'cannot read the config file'],
  ])('stops at `%s`, with file and line', (line, reason) => {
    expect(() => read(`# first\r\n\r\n${line}\r\n`)).toThrow(`redis.conf:3: ${reason}`)
  })

  test('in UTF-16 is refused with the cure', () => {
    expect(() => read(Buffer.from(`\ufeff${CLEAN}`, 'utf16le'))).toThrow('save the file as UTF-8')
  })

  test("may switch TLS off, and spell out the default user as Redis's CONFIG REWRITE does", () => {
    const hash = '2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b'
    expect(read('tls-port 0\nuser default on nopass ~* &* +@all').requirepass).toBe('')
    expect(read(`user default on #${hash} ~* &* +@all\nrequirepass secret`).requirepass).toBe('secret')
  })

  test('includes others in place, by pattern too, but never itself', () => {
    mkdirSync(join(folder, 'conf.d'))
    save('conf.d/b.conf', 'port 2')
    save('conf.d/a.conf', 'port 1\nhz 30\ntimeout 1')
    save('conf.d/c.txt', 'port 3')
    const values = read(`dir "${folder}"\ninclude conf.d/*.conf\ntimeout 9`)
    expect(values).toMatchObject({ port: '2', hz: '30', timeout: '9' })
    expect(() => read(`include "${folder}/redis.conf"`)).toThrow('includes itself')
  })

  test('may include by a pattern that matches nothing, or that has wildcards in its folders', () => {
    mkdirSync(join(folder, 'sites/é/folder.conf'), { recursive: true })
    save('sites/é/é.conf', 'hz 40')
    const include = (pattern) => read(`dir "${folder}"\ninclude ${pattern}`).hz
    expect(['missing/*.conf', 'sites/*/*.conf', 's*/é/é*'].map(include)).toEqual(['10', '40', '40'])
  })

  test('may hold the directives of older and later versions', () => {
    const lines = [
      ...['list-max-ziplist-entries 512', 'list-max-ziplist-value 64', 'lua-replicate-commands yes'],
      ...['locale-collate ""', 'set-max-listpack-entries 128', 'set-max-listpack-value 64'],
      ...['hide-user-data-from-log yes', 'server-cpulist 0-7:2', 'rdb-version-check strict'],
    ]
    const { ignored } = configure(parseConfig([...lines, 'loglevel nothing'].join('\n'), 'a'), dataServices)
    expect(ignored).toEqual(lines.map((line) => line.split(' ')[0]))
  })

  test('of any content is taken or refused with its line, and never crashes the reader', () => {
    const names = fc.constantFrom(...Object.keys(valuesOf([])), 'user', 'tls-port', '__proto__', '#')
    const word = fc.oneof(
      fc.constantFrom('yes', '""', '"', "'", '-1', '0', '1GB', '1e3', 'normal', '"\\x', '\\', '9'.repeat(30)),
      fc.string({ unit: 'binary-ascii', maxLength: 6 }),
    )
    const line = fc.tuple(fc.oneof(names, word), fc.array(word, { maxLength: 4 }))
    const outcomes = { taken: 0, refused: 0 }
    const property = fc.property(fc.array(line, { minLength: 1, maxLength: 2 }), (lines) => {
      try {
        valuesOf(parseConfig(lines.map((words) => words.flat().join(' ')).join('\n'), 'fuzz.conf'))
        outcomes.taken++
      } catch (error) {
        expect(error).toBeInstanceOf(HoldfastError)
        expect(error.message).toMatch(/^fuzz\.conf:\d+: /)
        outcomes.refused++
      }
    })
    fc.assert(property, { seed: 9, numRuns: Number(process.env.HOLDFAST_FUZZ_RUNS ?? 3000) })
    expect(Math.min(outcomes.taken, outcomes.refused)).toBeGreaterThan(20)
  })
})

describe('flags', () => {
  const flags = (...args) => valuesOf(parseFlags(args).directives)

  test('take several words, one quoted text, or an equals sign', () => {
    expect(flags('--save', '60', '1', '--bind', '127.0.0.1 -::1', '--PORT=7000')).toMatchObject({
      save: '60 1',
      bind: '127.0.0.1 -::1',
      port: '7000',
    })
  })

  test('take a value that begins with dashes, and --save with none', () => {
    expect(flags('--requirepass', '--x', '--save', '--hz', '5')).toMatchObject({
      requirepass: '--x',
      save: '',
      hz: '5',
    })
  })

  test('follow at most one file', () => {
    expect(parseFlags(['redis.conf', '--port', '1']).file).toBe('redis.conf')
    expect(() => parseFlags(['a.conf', 'b.conf'])).toThrow('b.conf: expected a --directive')
    expect(() => flags('--prot', '1')).toThrow('--prot: unknown directive')
  })
})

test('a rewritten file gives the current settings, and keeps its comments and mode', () => {
  const file = join(folder, 'rewritten.conf')
  writeFileSync(file, '# Mine\r\nHZ 20\r\nmaxmemory 1GB\r\nsave 900 1\r\nsave 60 5\r\n', { mode: 0o640 })
  const { settings } = configure(readConfigFile(file), dataServices)
  const changes = { hz: '30', requirepass: 'a "b"\nport 1', save: '5 5' }
  for (const [name, text] of Object.entries(changes)) settings.load(name, text)
  rewriteConfig({ file, defaults: [], services: dataServices }, settings)
  expect(valuesOf(readConfigFile(file))).toMatchObject({ ...changes, port: '0' })
  expect(readFileSync(file, 'latin1')).toMatch(/^# Mine\nmaxmemory 1GB\n/)
  expect(statSync(file).mode & 0o777).toBe(0o640)
})

describe('CONFIG REWRITE', () => {
  function rewritten(contents, changes, beforeRewrite = () => {}) {
    const file = save('changed.conf', contents)
    const { settings } = configure(readConfigFile(file), dataServices)
    for (const [name, text] of Object.entries(changes)) settings.load(name, text)
    beforeRewrite(file)
    rewriteConfig({ file, defaults: [], services: dataServices }, settings)
    return file
  }

  test('writes down that the log and the saves are off, since they are on by default', () => {
    expect(readFileSync(rewritten('', { appendonly: 'no', save: '' }), 'utf8')).toBe(
      'save ""\nappendonly no\n',
    )
  })

  test('makes a deleted file again', () => {
    expect(readFileSync(rewritten('hz 20', {}, rmSync), 'utf8')).toBe('hz 20\n')
  })

  test('leaves a relative include its folder', () => {
    save('included.conf', 'hz 20')
    const file = rewritten(`dir "${folder}"\ninclude included.conf`, { dir: join(folder, 'moved') })
    expect(valuesOf(readConfigFile(file))).toMatchObject({ hz: '20', dir: join(folder, 'moved') })
  })
})
