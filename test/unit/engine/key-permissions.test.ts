import { expect, test } from 'vitest'
import { createTestKit } from '../../../src/testing/index.js'

const tailsOf = (words, length) =>
  length === 0
    ? [[]]
    : [[], ...words.flatMap((word) => tailsOf(words, length - 1).map((tail) => [word, ...tail]))]

test.each([
  ['SORT list', 'STORE BY GET LIMIT'],
  ['GEORADIUS places 1 1 9 km', 'STORE STOREDIST COUNT 1'],
  ['GEORADIUSBYMEMBER places STORE 9 km', 'STORE STOREDIST ASC'],
])('%s writes no forbidden key, even beside keys that are spelt like options', async (head, options) => {
  await using kit = await createTestKit({ users: { app: 'on >secret ~[^f]* +@all' } })
  const [admin, app] = [kit.client(), kit.client({ username: 'app' })]
  await admin.multi().rpush('list', 1).geoadd('places', 1, 1, 'STORE').set('forbidden', 'kept').exec()
  const [name, ...args] = head.split(' ')
  const tails = tailsOf([...options.split(' '), 'forbidden'], 4)
  await Promise.allSettled(tails.map((tail) => app.call(name, ...args, ...tail)))
  expect([await admin.type('forbidden'), await admin.type('STORE')]).toEqual([
    'string',
    name === 'SORT' ? 'list' : 'zset',
  ])
})
