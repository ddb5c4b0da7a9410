import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { onTestFinished } from 'vitest'
import { streamConnector } from '../../src/server/client.js'
import { Server } from '../../src/server/server.js'
import { directivesOf } from '../../src/server/config/object.js'
import { diskFileSystem } from '../../src/server/persistence/file-system.js'
import { persistenceOn } from '../../src/server/persistence/index.js'
import { TestClock } from '../../src/testing/test-clock.js'
import { ONE_TRY } from './dataset.js'

/** A folder that is removed when the test ends. */
export async function temporaryFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'holdfast-'))
  onTestFinished(() => rm(folder, { recursive: true, force: true }))
  return folder
}

/** A server with persistence alone, not yet started, that ends with the test. Its timers fire only on `tick`. */
export function createStored({ disk = diskFileSystem, ...directives } = {}) {
  const clock = new TestClock()
  clock.pause()
  const logged = []
  const service = persistenceOn(disk)
  const server = new Server({
    services: [service],
    directives: directivesOf({
      ...(disk !== diskFileSystem && { dir: '/data' }),
      'enable-debug-command': 'yes',
      ...directives,
    }),
    clock,
    log: (_, text) => logged.push(text),
  })
  onTestFinished(() => server.kill())
  const Connector = streamConnector(() => server.openStream())
  return {
    server,
    service,
    logged,
    clock,
    connect: () => new Redis({ ...ONE_TRY, Connector }).on('error', () => undefined),
    tick(duration) {
      clock.advance(duration)
      clock.resume()
      clock.pause()
    },
  }
}

/** As `createStored`, but loaded and with a client. */
export async function openStored(options?) {
  const stored = createStored(options)
  await stored.server.start()
  return { ...stored, client: stored.connect() }
}
