/** The algorithms that let several calls through at once. */
export const BURSTY = ['token-bucket', 'sliding-window']
export const ALGORITHMS = [...BURSTY, 'leaky-bucket']

export const takeMany = (limiter, key, count, options?) =>
  Promise.all(Array.from({ length: count }, () => limiter.take(key, options)))

/** How many of `count` calls at once are allowed. */
export const passes = async (...args: Parameters<typeof takeMany>) =>
  (await takeMany(...args)).filter(({ allowed }) => allowed).length
