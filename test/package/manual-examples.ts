// Every code block of the manual, and the test that runs it.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../support/consumer.js'

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
]

export const read = (path) => readFileSync(join(ROOT, path), 'utf8')

const SCRIPT = /^(js|ts|cjs)$/
const SHELL = /^(sh|console)$/

/**
 * The first rule that a block fits says what it is. `testedIn` names a test of its own, and the other kinds are run by
 * manual.test.ts and manual.slow.test.ts.
 */
const RULES = [
  { kind: 'picture', language: /^mermaid$/ },
  { kind: 'picture', page: /architecture|persistence/, language: /^(text)?$/ },
  { kind: 'guide', page: /guide/ },
  { kind: 'headers', language: /^http$/ },
  { kind: 'command definition', page: /architecture/, code: /defineCommand\(/ },
  { kind: 'web app', code: /^app\.listen\(3000\)$/m },
  { kind: 'program', page: /testing/, language: /^ts$/ },
  { testedIn: 'test/package/testing-doc.test.ts', page: /testing/, language: /^c?js$/ },
  {
    testedIn: 'test/contract/once/recipes.test.ts',
    page: /once/,
    code: /^(app\.post|setInterval|const leader)/,
  },
  { testedIn: 'test/failover/secured.test.ts', page: /production/, code: /^ACL SETUSER/ },
  { testedIn: 'test/postgres/package.slow.ts', page: /postgres/, code: /new PGlite/ },
  {
    testedIn: 'test/package/adapters.registry.ts',
    page: /frameworks/,
    code: /from '(fastify|hono|@nestjs\/\w+)'/,
  },
  { testedIn: 'test/package/next.registry.ts', page: /frameworks/, code: /^\/\/ (lib|app)\// },
  { testedIn: 'test/package/runtimes.registry.ts', page: /frameworks/, code: /^esbuild / },
  { kind: 'fenced write', code: /SET fence/ },
  { kind: 'program', language: SCRIPT, code: /from 'holdfast'[^]*console\.log\(.*\) \/\/ / },
  { kind: 'snippet', language: SCRIPT },
  { kind: 'commands in a clone', page: /README|CONTRIBUTING|benchmarks/, language: SHELL },
  { kind: 'commands', language: SHELL },
]

export const EXAMPLES = PAGES.flatMap((page) => {
  const text = read(page)
  return Array.from(text.matchAll(/^ *```(\w*)\n([^]*?)^ *```/gm), ({ 1: language, 2: code, index }) => {
    const block = { page, language, code }
    const rule = RULES.find((rule) =>
      Object.keys(block).every((field) => rule[field]?.test(block[field]) ?? true),
    )
    const where = `${page}:${text.slice(0, index).split('\n').length}`
    return { ...block, where, kind: rule?.kind, testedIn: rule?.testedIn }
  })
})

export function examplesOf(kind) {
  const examples = EXAMPLES.filter((example) => example.kind === kind)
  if (examples.length === 0) throw new Error(`The manual has no ${kind}`)
  return examples
}

/** What the comments after its `console.log`s say that a program prints. */
export const promisedOutput = (code) =>
  Array.from(code.matchAll(/console\.log\(.*\) \/\/ (.*\n)/g), ([, line]) => line).join('')
