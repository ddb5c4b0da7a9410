import FakeTimers from '@sinonjs/fake-timers'

const { setImmediate: realSetImmediate, setTimeout: realSetTimeout } = globalThis
const realNow = performance.now.bind(performance)

const START = Date.UTC(2030, 0, 1)
const FAKED = [
  'Date',
  'performance',
  'setTimeout',
  'clearTimeout',
  'setInterval',
  'clearInterval',
  'setImmediate',
  'clearImmediate',
]

/**
 * Runs `body` in a time that jumps to the next timer whenever nothing else can run. Real I/O would always
 * lose that race, so the body must do none. `body` gets the fake clock.
 */
export async function inVirtualTime(body, { realLimitMs = 15_000 } = {}) {
  const clock = FakeTimers.install({ now: START, toFake: FAKED, shouldClearNativeTimers: true })
  try {
    let settled = false
    const result = (async () => body(clock))()
    const settle = () => (settled = true)
    result.then(settle, settle)

    const deadline = realNow() + realLimitMs
    for (await new Promise(realSetImmediate); !settled; await new Promise(realSetImmediate)) {
      if (realNow() > deadline) throw new Error(`Still waiting after ${clock.now - START} ms of virtual time`)
      if (clock.countTimers() > 0) clock.next()
      else await new Promise((resolve) => realSetTimeout(resolve, 5))
    }
    return await result
  } finally {
    clock.uninstall()
  }
}
