import { list, text, tuple } from './replies.js'
import { defineCommand } from './script.js'
import type { Primary } from './topology/primary.js'

const SCAN = defineCommand('scan', tuple(text, list(text)), { isRepeatable: true })
/** About a millisecond of Redis's time. */
const KEYS_PER_PAGE = 1000

export interface ScanPage {
  /** A key may come more than once. */
  readonly found: readonly string[]
  readonly shardsDone: number
  readonly shards: number
}

/** A part of a pattern that matches only this text. */
export const literal = (part: string) => part.replace(/[\\*?[\]]/g, '\\$&')

/** Gives every key that matches, if it stays on one of these primaries from start to end. */
export async function* scan(primaries: readonly Primary[], pattern: string): AsyncGenerator<ScanPage> {
  for (const [index, primary] of primaries.entries()) {
    let cursor = '0'
    let runId: string | undefined
    for (let isDone = false; !isDone;) {
      const args = [cursor, 'MATCH', pattern, 'COUNT', KEYS_PER_PAGE]
      const reply = await primary.query({ operation: SCAN, keys: [], args }).catch((cause: unknown) => {
        throw primary.explain(cause)
      })
      const [next, found] = reply as ReturnType<typeof SCAN.decode>
      // A cursor means nothing to a server that has taken over since it was given.
      const startsAgain = cursor !== '0' && primary.facts?.runId !== runId
      runId = primary.facts?.runId
      cursor = startsAgain ? '0' : next
      isDone = !startsAgain && next === '0'
      yield { found, shardsDone: isDone ? index + 1 : index, shards: primaries.length }
    }
  }
}
