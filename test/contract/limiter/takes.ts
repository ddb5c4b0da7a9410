/** The algorithms that let several calls through at once. */
export const BURSTY = ['token-bucket', 'sliding-window', 'fixed-window']
export const ALGORITHMS = [...BURSTY, 'leaky-bucket']

export const takeMany = (limiter, key, count, options?) =>
  Promise.all(Array.from({ length: count }, () => limiter.take(key, options)))

/** How many of `count` calls at once are allowed. */
export const passes = async (...args: Parameters<typeof takeMany>) =>
  (await takeMany(...args)).filter(({ allowed }) => allowed).length

/** Sets the engine's clock, and leaves those of the processes as they are. */
export const setServerTime = (world, time) => world.serverClock.step(new Date(time) - world.serverClock.now())

export async function connectQuietly(world) {
  const app = await world.connect({ timeout: '500ms' })
  app.on('outage', () => {})
  return app
}

/** Each opens a limiter, by where that decides. */
export const OPENERS = {
  'in Redis': async (world, rules) => (await connectQuietly(world)).limiter('api', rules),
  async 'in an outage'(world, rules) {
    const app = await connectQuietly(world)
    app.faults.cut()
    return app.limiter('api', rules)
  },
}
