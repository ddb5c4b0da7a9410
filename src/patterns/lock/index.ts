import { requireInteger, requireName } from '../../base/arguments.js'
import type { Client } from '../../client/client.js'
import { LockServer } from './lock-server.js'
import { Locker } from './locker.js'
import type { Lock } from './types.js'

export function createLock(client: Client): Lock {
  const server = new LockServer(client)
  const locker = new Locker(client, server)
  return {
    ...locker.exclusiveCalls(),
    withReadLock: (names, work, options) => locker.run('read', names, work, options),
    withPermit: async (name, permits, work, options) =>
      locker.run(requireInteger('permits', permits), requireName('name', name), work, options),
    async inspect(name) {
      requireName('name', name)
      client.lifecycle.admit()
      return client.lifecycle.track(server.inspect(name))
    },
  }
}
