import { requireInteger, requireName } from '../../base/arguments.js'
import type { Client } from '../../client/client.js'
import { lead } from './lead.js'
import { Locker } from './locker.js'
import { RedisLockBackend } from './redis-backend.js'
import type { Lock } from './types.js'

export function createLock(client: Client): Lock {
  const backend = new RedisLockBackend(client)
  const locker = new Locker(client, backend)
  const exclusive = locker.exclusiveCalls()
  return {
    ...exclusive,
    lead: (name, work, options) => lead(client, exclusive.acquire, name, work, options),
    withReadLock: (names, work, options) => locker.run('read', names, work, options),
    withPermit: async (name, permits, work, options) =>
      await locker.run(requireInteger('permits', permits), requireName('name', name), work, options),
    async inspect(name) {
      requireName('name', name)
      return locker.command(() => backend.store.inspect(name))
    },
  }
}
