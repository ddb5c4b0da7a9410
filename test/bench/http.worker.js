import { once } from 'node:events'
import { createServer } from 'node:http'
import { CONTENDERS, holdfastOn } from './library/contenders.js'
import { CONTENDERS as LOCKS } from './locks/contenders.js'

const KEYS = Array.from({ length: 1000 }, (_, index) => `row:${index}`)
const ROW = {
  id: 123_456,
  name: 'Cast-iron anchor, 12 kg',
  price: 12_900,
  inStock: true,
  tags: ['boat', 'deck'],
}
/** High enough that nothing is refused, and slow enough to refill that every decision has state to read. */
const RULE = { limit: 1_000_000, perMs: 3_600_000 }

let [calls, loads] = [0, 0]
const load = async () => (loads++, ROW)

/** Each gives the call of one request, whose result must be truthy. */
const OPERATIONS = {
  async hit(library, url) {
    const { read } = await CONTENDERS.cache[library](url)
    for (const key of KEYS) await read(key, load)
    loads = 0
    return (call) => read(KEYS[call % KEYS.length], load)
  },
  async definedHit(library, url) {
    const { cacheAside, cache } = await holdfastOn(url)
    const row =
      library === 'cacheAside'
        ? (id) => cacheAside(`row:${id}`, load, { ttl: '10m' })
        : cache.define('row', load, { ttl: '10m' })
    for (const id of KEYS.keys()) await row(id)
    loads = 0
    return (call) => row(call % KEYS.length)
  },
  async miss(library, url) {
    const { read } = await CONTENDERS.cache[library](url)
    return (call) => read(`cold:${call}`, load)
  },
  async take(library, url) {
    const { take } = await CONTENDERS.limiter[library](url, RULE)
    return (call) => take(KEYS[call % KEYS.length])
  },
  async lock(library, url) {
    const { withLock } = await LOCKS[library]([url])
    const work = async () => true
    return (call) => withLock(`${library}:${KEYS[call % KEYS.length]}`, work)
  },
}

/** A server of one library, in a process of its own, so that it pays for no other's async hooks or garbage. */
export default async ({ library, operation, url }) => {
  const makesCalls = library !== 'no call'
  const perform = makesCalls ? await OPERATIONS[operation](library, url) : async () => true
  let answered = 0
  const server = createServer(async (_, response) => {
    response.statusCode = (await perform(calls++)) ? 200 : 500
    answered++
    response.end('ok')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return {
    url: () => `http://127.0.0.1:${server.address().port}/`,
    verify() {
      const isAsNamed = makesCalls && operation === 'miss' ? loads >= answered : loads === 0
      if (!isAsNamed) throw new Error(`${library} was not measured on ${operation}`)
    },
  }
}
