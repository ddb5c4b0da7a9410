import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { CONTENDERS } from './contenders.js'

/** Milliseconds on a clock that all processes of the machine share. */
const now = () => Number(process.hrtime.bigint()) / 1e6

let commands = 0
const { sendCommand } = Redis.prototype
Redis.prototype.sendCommand = function (...args) {
  commands++
  return sendCommand.apply(this, args)
}

/** Runs one library in a process of its own, so that it pays for no other's async hooks or garbage. */
export default async ({ library, urls, redlockOptions }) => {
  const { withLock } = await CONTENDERS[library](urls, redlockOptions)
  return {
    now,

    /** Gives the sections that each worker ran, as `[entered, left]`. */
    async contend({ name, workers, sectionMs, from, until }) {
      await sleep(Math.max(0, from - now()))
      const commandsBefore = commands
      let failures = 0
      async function work() {
        const sections = []
        const section = async () => {
          const entered = now()
          await (sectionMs > 0 ? sleep(sectionMs) : nextTurn())
          sections.push([entered, now()])
        }
        while (now() < until) await withLock(name, section).catch(() => failures++)
        return sections
      }
      const sections = await Promise.all(Array.from({ length: workers }, work))
      return { sections, failures, commands: commands - commandsBefore }
    },

    /** Each caller takes and releases a lock of its own. Gives pairs a second. */
    async cycle({ callers, durationMs }) {
      const startedAt = now()
      let pairs = 0
      const work = async () => pairs++
      async function call(_, caller) {
        while (now() - startedAt < durationMs) await withLock(`${library}:${caller}`, work)
      }
      await Promise.all(Array.from({ length: callers }, call))
      return (pairs * 1000) / (now() - startedAt)
    },

    /** How long each of `count` free locks took to get, in milliseconds. */
    async latencies({ count }) {
      const took = []
      while (took.length < count) {
        const startedAt = now()
        await withLock(`${library}:free:${process.pid}`, async () => took.push(now() - startedAt))
      }
      return took
    },
  }
}
