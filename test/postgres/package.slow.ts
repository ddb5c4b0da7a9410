import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { ROOT } from '../support/consumer.js'

const node = async (...args) => (await promisify(execFile)(process.execPath, args, { cwd: ROOT })).stdout

test("the manual's example prints what it says, and lets its process end", async () => {
  const [, example] = /^```js\n([^]*?)^```/m.exec(readFileSync(join(ROOT, 'docs/postgres.md'), 'utf8'))
  expect(await node('--input-type=module', '--eval', example)).toBe('{ price: 10 }\n{ price: 12 }\n')
})

test('rows is typed by what was declared', async () => {
  const flags = '--noEmit --strict --skipLibCheck --module nodenext --target esnext --types node'.split(' ')
  const compiling = node('node_modules/typescript/bin/tsc', ...flags, 'test/postgres/typed-use.ts')
  expect(await compiling.catch(({ stdout }) => stdout)).toBe('')
})
