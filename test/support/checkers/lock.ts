import { at, groupBy, inOrderOf } from './history.js'

const holdsByName = (holds) => [...groupBy(inOrderOf('from', holds), 'name').values()]
const describeHold = ({ process, mode, token, from }) =>
  `${process} (${mode}, token ${token}, from ${at(from)})`

const seatsOf = (mode) => (mode === 'exclusive' ? 1 : mode === 'read' ? Infinity : mode)

/** `mode` is `'exclusive'`, `'read'` or a number of permits. The holds of one owner count as one. */
export function noTwoHolders({ holds }) {
  return holdsByName(holds).flatMap((ofName) => {
    let valid = []
    return ofName.flatMap((hold) => {
      valid = [...valid.filter(({ until }) => until > hold.from), hold]
      const rivals = valid.filter(({ owner }) => owner !== hold.owner)
      const isFull = new Set(rivals.map(({ owner }) => owner)).size >= seatsOf(hold.mode)
      if (!isFull && rivals.every(({ mode }) => mode === hold.mode)) return []
      return `${describeHold(hold)} entered ${hold.name} beside ${rivals.map(describeHold).join(' and ')}`
    })
  })
}

/** Holders that share a lock and asked for it together may start in either order. A re-entry keeps its token. */
export function tokensRise({ holds }) {
  const fenced = holds.filter(({ token, outerToken }) => token !== undefined && outerToken === undefined)
  const fallen = holdsByName(fenced).flatMap((ofName) => {
    let highest = 0
    return ofName.flatMap((hold) => {
      const isHighest = hold.token > highest
      highest = Math.max(highest, hold.token)
      if (isHighest) return []
      const mayShare = (other) => hold.mode !== 'exclusive' && other.mode === hold.mode
      const precedes = (other) => other.from < (mayShare(other) ? hold.askedAt : hold.from)
      const earlier = ofName.find(
        (other) => other.owner !== hold.owner && other.token >= hold.token && precedes(other),
      )
      return earlier ? `${describeHold(hold)} followed ${describeHold(earlier)} on ${hold.name}` : []
    })
  })
  const changed = holds
    .filter(({ token, outerToken = token }) => token !== outerToken)
    .map((hold) => `${describeHold(hold)} re-entered ${hold.name}, whose token was ${hold.outerToken}`)
  return [...fallen, ...changed]
}

/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key }) => key.includes(':fence:')

const isPinIndex = ({ key }) => key.includes(':pinned:')

/** Where Redis evicts, the index of pinned locks stays, and so does a dead holder's lock until the index has it swept. */
export function mayPersist(found, keys) {
  const pinned = keys.filter(isPinIndex).flatMap(({ members }) => members)
  return isPinIndex(found) || (found.pttl === -1 && pinned.includes(found.key.split(' ').at(-1)))
}

export const CHECKERS = [noTwoHolders, tokensRise]
