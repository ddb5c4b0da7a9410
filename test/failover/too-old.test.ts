import { expect, onTestFinished, test } from 'vitest'
import { isRedisOlderThan } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'
import { openApp } from './support.js'

// `.ci/run` runs this with Redis 6.0 on the PATH.
test.runIf(isRedisOlderThan('6.2'))('a real Redis that is too old is refused by its version', async () => {
  const server = await startRedis()
  onTestFinished(server.stop)
  await expect(openApp(server.url)).rejects.toMatchObject({
    code: 'MISCONFIGURED',
    message: expect.stringMatching(/it is version \d.*needs Redis 6\.2/),
  })
})
