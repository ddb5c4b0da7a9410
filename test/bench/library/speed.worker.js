import { CONTENDERS } from './contenders.js'

const KEYS = Array.from({ length: 1000 }, (_, index) => `row:${index}`)
/** Reading the clock costs as much as a local hit, so it is read once in so many calls. */
const CALLS_A_READING = 16

const smallRow = {
  id: 123_456,
  name: 'Cast-iron anchor, 12 kg',
  price: 12_900,
  inStock: true,
  tags: ['boat', 'deck'],
}
const largeRow = Array.from({ length: 100 }, (_, id) => ({ ...smallRow, id }))

/** One library in a process of its own, so that it pays for no other's async hooks or garbage. */
export default async ({ kind, library, url, rule }) => {
  const contender = await CONTENDERS[kind][library](url, rule)
  let [calls, loads] = [0, 0]
  const loadSmall = async () => (loads++, smallRow)
  const loadLarge = async () => (loads++, largeRow)
  const largeKeys = KEYS.map((key) => `large:${key}`)

  const OPERATIONS = {
    hit: (call) => contender.read(KEYS[call % KEYS.length], loadSmall),
    largeHit: (call) => contender.read(largeKeys[call % KEYS.length], loadLarge),
    miss: (call) => contender.read(`cold:${call}`, loadSmall),
    take: (call) => contender.take(KEYS[call % KEYS.length]),
  }

  return {
    async warm(operation) {
      // Twice, since a local tier may keep a row only from its second read.
      for (let call = 0; call < 2 * KEYS.length; call++)
        await OPERATIONS[operation](operation === 'miss' ? calls++ : call)
    },

    async drive({ operation, callers, durationMs }) {
      const perform = OPERATIONS[operation]
      const [startedAt, callsBefore, loadsBefore] = [performance.now(), calls, loads]
      async function caller() {
        while (performance.now() - startedAt < durationMs) {
          for (let left = CALLS_A_READING; left > 0; left--)
            if (!(await perform(calls++))) throw new Error(`${library} gave no result`)
        }
      }
      await Promise.all(Array.from({ length: callers }, caller))
      const made = calls - callsBefore
      if (loads - loadsBefore !== (operation === 'miss' ? made : 0))
        throw new Error(`${library} was not measured on ${operation}`)
      return { perSecond: (made * 1000) / (performance.now() - startedAt) }
    },
  }
}
