import type { Reply } from '../../resp/reply.js'
import { double, pairs } from '../../resp/reply.js'
import type { Visit } from '../../structures/sorted-set/ranking.js'

/** The reply that lists all which `produce` visits. */
export function listEntries(withScores: boolean, produce: (visit: Visit) => void): Reply {
  const items: Reply[] = []
  produce(withScores ? (member, score) => items.push(member, double(score)) : (member) => items.push(member))
  return withScores ? pairs(items) : items
}
