// Prints who was let into a held lock, on whichever runtime runs it.
import { connect } from 'holdfast'

const { cache, cacheAside, lock, once, on, close } = connect('memory://')
on('warning', () => {})
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
const call = () => lock.withLock('job', ({ token }) => token, { wait: '200ms' })
const detached = (job) =>
  new Promise((resolve, reject) => setTimeout(() => job().then((value) => resolve(value), reject)))
const below = async (depth) => (depth === 0 ? await call() : await below(depth - 1))

const WAYS = {
  awaited: () => below(100),
  returned: () => call(),
  inParallel: async () => (await Promise.all([call(), call()]))[1],
  returnedFromAsync: async () => call(),
  chained: () => sleep(1).then(call),
  throughRun: ({ run }) => detached(() => run(call)),
  inOtherLock: () => lock.withPermit('pool', 2, call),
  inUpdate: () => cache.define('row', (id) => id, { ttl: '1m' }).update(1, call),
  inOnce: () => once('charge', call, { keep: '1m' }),
  detached: () => detached(call),
  // Refused at once, which only the message tells from a wait that ran out.
  inLoader: async () => {
    try {
      return await cacheAside('k', call, { ttl: '1m' })
    } catch ({ code, message }) {
      return message.includes('a cache loader') ? `${code} at once` : code
    }
  },
  async notAwaited() {
    const stray = call().catch((error) => error.code)
    let outcome
    void stray.then((found) => (outcome = found))
    while (outcome === undefined) await sleep(10)
    return outcome
  },
}

const outcomes = {}
for (const [way, work] of Object.entries(WAYS)) {
  outcomes[way] = await lock.withLock('job', async (context) => {
    try {
      const found = await work(context)
      return found === context.token ? 'entered' : found
    } catch (error) {
      return error.code
    }
  })
}
await close()
console.log(JSON.stringify(outcomes))
