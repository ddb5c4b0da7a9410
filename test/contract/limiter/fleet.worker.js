import { connect } from 'holdfast'

/** A process whose wall clock is seconds off the others'. */
export default async ({ url, index }) => {
  const realNow = Date.now
  Date.now = () => realNow() + (index - 2) * 5000
  // Long, so that a busy machine is never taken for an outage.
  const { limiter, ready } = connect(url, { timeout: '20s' })
  await ready()
  return {
    async flood(name, rule, count) {
      const { take } = limiter(name, rule)
      const decisions = await Promise.all(Array.from({ length: count }, () => take('k')))
      return decisions.filter(({ allowed }) => allowed).length
    },
  }
}
