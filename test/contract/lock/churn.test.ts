import { expect } from 'vitest'
import { SCRIPT, TIMED, lockContract } from './subjects.js'

const CALLS_PER_WORKER = 6

lockContract(
  'through drops, delays and pauses the queue keeps moving, with one holder',
  TIMED,
  async (world, subject) => {
    const below = (bound) => Math.floor(world.random.fraction() * bound)
    const pick = (items) => items[below(items.length)]
    const apps = [await subject.connect(), await subject.connect(), await subject.connect()]
    for (const app of apps) app.on('outage', () => {})
    const mishaps = [
      (app) => pick(app.lines).drop(),
      (app) => void pick(app.lines).loseNextReply(SCRIPT),
      (app) => void pick(app.lines).delayNextReply(SCRIPT, 1 + below(1500)),
      async (app) => {
        app.pause()
        await world.sleep(below(2500))
        app.resume()
      },
    ]

    const tokens = []
    let inside = 0
    async function section({ token }) {
      expect(++inside).toBe(1)
      tokens.push(token)
      await world.sleep(1 + below(50))
      inside--
    }
    // An orphaned hold would outlast this wait.
    async function work(app) {
      for (let call = 0; call < CALLS_PER_WORKER; call++)
        await app.withLock('job', section, { ttl: '30s', wait: '25s' })
    }
    let isOver = false
    const working = Promise.all([...apps, ...apps].map(work)).finally(() => (isOver = true))
    async function disturb() {
      for (; !isOver; await world.sleep(below(300))) await pick(mishaps)(pick(apps))
    }
    await Promise.all([working, disturb()])

    expect(tokens).toEqual([...new Set(tokens)].sort((one, other) => one - other))
    await world.until(async () => (await subject.leftovers()).length === 0)
  },
)
