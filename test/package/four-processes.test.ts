import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { ask } from '../support/ask.js'
import { SERVERS, startWorkers } from '../support/workers.js'

describe.each(SERVERS)('four processes on one $name', ({ start }) => {
  let server, workers
  beforeAll(async () => {
    server = await start()
    workers = await startWorkers(4, new URL('./four-processes.worker.js', import.meta.url), {
      url: server.url,
    })
  })
  afterAll(() => Promise.all([workers?.stop(), server?.stop()]))

  test('400 reads of a cold key load once', async () => {
    expect((await workers.all('read', 100)).flat()).toEqual(Array(400).fill({ loadNumber: 1 }))
    expect(await ask(server, 'GET', 'loads')).toBe('1')
  })

  test('a counter incremented under the lock loses nothing', async () => {
    await workers.all('increment', 50)
    expect(await ask(server, 'GET', 'counter')).toBe('200')
  })

  test('a limit of 100 admits exactly 100', async () => {
    const decisions = (await workers.all('take', 100)).flat()
    expect(decisions).toHaveLength(400)
    expect(decisions.filter(Boolean)).toHaveLength(100)
  })
})
