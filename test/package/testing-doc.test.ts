import { expect, onTestFinished, test } from 'vitest'
import { codeBlocks, createConsumer } from '../support/consumer.js'

const [vitestSetup, ...examples] = await codeBlocks('docs/testing.md', 'js')
const [jestSetup] = await codeBlocks('docs/testing.md', 'cjs')
const allPassed = { numPassedTests: examples.length, numFailedTests: 0 }

const ON_DEMAND = `test('memory:// loads the engine', async () => {
  const { ready, close } = require('holdfast').connect('memory://')
  await ready()
  await close()
})`

test('the examples of docs/testing.md pass under vitest', async () => {
  const consumer = await createConsumer(['holdfast', 'vitest'])
  onTestFinished(consumer.remove)
  // As an installed package would be; vitest takes a linked one for source code.
  await consumer.write(
    'vitest.config.mjs',
    'export default { test: { server: { deps: { external: [/dist/] } } } }',
  )
  await consumer.write('doc.test.mjs', [vitestSetup, ...examples].join('\n'))
  const report = await consumer.node('node_modules/vitest/vitest.mjs', 'run', '--reporter=json')
  expect(JSON.parse(report)).toMatchObject(allPassed)
})

test('they pass under Jest too, as CommonJS', async () => {
  const consumer = await createConsumer(['holdfast', 'jest'])
  onTestFinished(consumer.remove)
  const asJest = (code) =>
    code.replace(/^import (.+) from (.+)$/gm, 'const $1 = require($2)').replace(/\bvi\./g, 'jest.')
  await consumer.write('doc.test.js', [jestSetup, ...examples.map(asJest), ON_DEMAND].join('\n'))
  const config = JSON.stringify({ transform: {}, cacheDirectory: '<rootDir>/cache' })
  const report = await consumer.node('node_modules/jest/bin/jest.js', '--json', '--config', config)
  expect(JSON.parse(report)).toMatchObject({ ...allPassed, numPassedTests: examples.length + 1 })
})
