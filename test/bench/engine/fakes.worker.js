import { loadIoredis, loadIoredisMock, loadJsRedisServer } from '../peers/fakes.js'
import { BUCKET_ARGUMENTS, TOKEN_BUCKET } from './token-bucket.js'

const KEYS = 100

/** Each gives an ioredis client on an empty store of its own, in the way that its README shows first. */
const OPENERS = {
  async holdfast() {
    const { createEngine } = await import('holdfast/engine')
    return (await createEngine()).client()
  },
  async 'js-redis-server'() {
    const [{ createRedisMock }, { Redis }] = await Promise.all([loadJsRedisServer(), loadIoredis()])
    const [{ host, port }] = (await createRedisMock()).addresses()
    return new Redis(port, host)
  },
  async 'ioredis-mock'() {
    const { default: RedisMock } = await loadIoredisMock()
    return new RedisMock()
  },
}

const OPERATIONS = {
  async command(redis, number) {
    const key = `key:${(number >> 1) % KEYS}`
    await (number % 2 === 0 ? redis.set(key, 'value') : redis.get(key))
  },
  async script(redis, number) {
    const [allowed] = await redis.takeToken(`bucket:${number % KEYS}`, ...BUCKET_ARGUMENTS)
    if (allowed !== 0 && allowed !== 1) throw new Error(`The script gave ${allowed}`)
  },
}

export default function start({ library }) {
  let redis
  return {
    /** Milliseconds from the import to the first reply. */
    async open() {
      const startedAt = performance.now()
      redis = await OPENERS[library]()
      await redis.ping()
      const elapsed = performance.now() - startedAt
      redis.defineCommand('takeToken', { numberOfKeys: 1, lua: TOKEN_BUCKET })
      return elapsed
    },

    /** Operations a second. */
    async drive({ operation, callers, durationMs }) {
      const startedAt = performance.now()
      let made = 0
      async function call() {
        while (performance.now() - startedAt < durationMs) await OPERATIONS[operation](redis, made++)
      }
      await Promise.all(Array.from({ length: callers }, call))
      return (1000 * made) / (performance.now() - startedAt)
    },
  }
}
