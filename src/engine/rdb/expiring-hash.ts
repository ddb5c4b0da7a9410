// The layouts of Redis 7.4 for a hash whose fields have deadlines. In each, 0 stands for a field with none.
import { parseInteger } from '../numbers/integers.js'
import type { Settings } from '../settings/settings.js'
import { HashValue } from '../structures/hash.js'
import { RdbError, Type } from './format.js'
import type { RdbInput, Reading } from './input.js'
import { readListpack } from './listpack.js'
import type { Capture } from './write-value.js'

/** Redis keeps a field's deadline in 48 bits. */
const LATEST_DEADLINE = 2 ** 48 - 1

/** The soonest deadline comes first, and each field's is counted from the millisecond before it. */
export function captureExpiringHash(hash: HashValue, strings: readonly string[], soonest: number): Capture {
  const offsets = Float64Array.from({ length: hash.size }, (_, index) => {
    const deadline = hash.deadlineOf(hash.fieldAt(index))
    return deadline === undefined ? 0 : deadline - soonest + 1
  })
  return {
    type: Type.expiringHash,
    *write(output) {
      output.time(soonest)
      output.length(offsets.length)
      for (let index = 0; index < offsets.length; index++) {
        output.length(offsets[index]!)
        output.string(strings[2 * index]!)
        output.string(strings[2 * index + 1]!)
        if (output.holdsSlice) yield
      }
    },
  }
}

/** Fields that have expired are read too: only a primary decides that, once the data is loaded. */
export function* readExpiringHash(input: RdbInput, type: number, settings: Settings): Reading<HashValue> {
  const hash = new HashValue()
  function add(field: string, value: string, deadline: number | undefined): void {
    if (!hash.set(field, value, settings)) throw new RdbError('an element is repeated')
    if (deadline !== undefined && !(deadline >= 0 && deadline <= LATEST_DEADLINE))
      throw new RdbError("a field's deadline is out of range")
    hash.setDeadline(field, deadline)
    input.checkRoom(hash)
  }

  // The release candidates wrote no soonest deadline, and every deadline in full.
  const soonest = type === Type.expiringHash || type === Type.expiringHashListpack ? yield* input.time() : 1
  if (type === Type.expiringHash || type === Type.expiringHashCandidate) {
    for (let left = yield* input.length(); left > 0; left--) {
      const offset = yield* input.length()
      add(yield* input.string(), yield* input.string(), offset === 0 ? undefined : soonest + offset - 1)
    }
  } else {
    const elements = readListpack(yield* input.blob(), input.mostElements)
    if (elements.length % 3 !== 0) throw new RdbError('a field lacks its value or its deadline')
    for (let at = 0; at < elements.length; at += 3) {
      const deadline = parseInteger(elements[at + 2]!) ?? NaN
      add(elements[at]!, elements[at + 1]!, deadline === 0 ? undefined : deadline)
    }
  }
  return hash
}
