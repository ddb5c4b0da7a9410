import { readFileSync, writeFileSync } from 'node:fs'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { configure } from '../../src/server/config/apply.js'
import { ignoredSettings } from '../../src/server/config/ignored.js'
import { startServer } from '../../src/server/embedded.js'
import { sentinel } from '../../src/server/sentinel/index.js'
import { dataServices } from '../../src/server/services.js'
import { ask } from '../support/ask.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'

const DOC = new URL('../../docs/compatibility.md', import.meta.url)

let server
beforeAll(async () => void (server = await startServer()))
afterAll(() => server.kill())

/** Compares the part of the page between two markers, or under `npm run docs` rewrites it. */
function expectPart(name, lines) {
  const part = new RegExp(`(?<=<!-- ${name} -->\n\n)[^]*?(?=\n<!-- /${name} -->)`)
  const generated = `${lines.join('\n')}\n`
  if (process.env.npm_lifecycle_event === 'docs')
    writeFileSync(
      DOC,
      readFileSync(DOC, 'utf8').replace(part, () => generated),
    )
  const hint = 'docs/compatibility.md is out of date: run `npm run docs`'
  expect(part.exec(readFileSync(DOC, 'utf8'))?.[0], hint).toBe(generated)
}

/** One line for each label, with subcommands gathered behind their command. */
function listByLabel(entries) {
  return [...new Set(entries.map(([label]) => label))].sort().map((label) => {
    const names = entries.filter(([each]) => each === label).map(([, name]) => name.toUpperCase().split('|'))
    const items = [...new Set(names.map(([command]) => command))].sort().map((command) => {
      const subcommands = names.filter(([each, sub]) => each === command && sub).map(([, sub]) => sub)
      return `\`${command}\`${subcommands.length > 0 ? ` (${subcommands.sort().join(', ')})` : ''}`
    })
    return `- **${label}**: ${items.join(', ')}`
  })
}

test('the page lists the commands of the table', () => {
  const commands = server.engine.commands.allWithSubcommands()
  expectPart('commands', listByLabel(commands.map(({ group, name }) => [group, name])))
})

test("the page lists a sentinel's commands", async () => {
  const running = await startServer({}, [sentinel])
  onTestFinished(() => running.kill())
  const commands = running.engine.commands.allWithSubcommands()
  expectPart('sentinel', listByLabel(commands.map(({ group, name }) => [group, name])))
})

test('the page lists the directives', () => {
  const settings = configure([], dataServices).settings.all()
  const line = (label, list) =>
    `- **${label}**: ${list
      .map(({ name }) => `\`${name}\``)
      .sort()
      .join(', ')}`
  const honoured = settings.filter((setting) => !ignoredSettings.includes(setting))
  expectPart('directives', [
    line(
      'Honoured',
      honoured.filter(({ immutable }) => !immutable),
    ),
    line(
      'Honoured, and fixed at the start',
      honoured.filter(({ immutable }) => immutable),
    ),
    line(
      'Ignored',
      settings.filter((setting) => ignoredSettings.includes(setting)),
    ),
  ])
})

test.runIf(has('redis-server'))("the page lists the commands of Redis's that are missing", async () => {
  const redis = await startRedis()
  onTestFinished(() => redis.stop())
  const isThere = (name) => server.engine.commands.named(name) !== undefined
  // A command that is missing whole is listed without its subcommands.
  const missing = (await ask(redis, 'COMMAND', 'LIST')).filter(
    (name) => !isThere(name) && (!name.includes('|') || isThere(name.split('|')[0])),
  )
  const docs = await ask(redis, 'COMMAND', 'DOCS', ...missing)
  const groupOf = (fields) => fields[fields.indexOf('group') + 1]
  expectPart('missing', listByLabel(missing.map((name) => [groupOf(docs[docs.indexOf(name) + 1]), name])))
})
