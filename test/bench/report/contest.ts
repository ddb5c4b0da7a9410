import { median, pairedRatio } from '../turns.js'
import { figure, ratioText } from './format.js'

/**
 * Holdfast beside its peers. `results` holds each library's rounds, Holdfast's first, and every round has a `perSecond`.
 * The ratio is to the faster peer, and is missing if it is unsteady.
 */
export function contestRow(label, results) {
  const [ours, ...peers] = Object.entries(results).map(([library, rounds]) => {
    const rates = rounds.map(({ perSecond }) => perSecond)
    return { library, rates, rate: median(rates) }
  })
  peers.sort((one, other) => other.rate - one.rate)
  const paired = pairedRatio(ours.rates, peers[0].rates)
  const row = {
    Case: label,
    Holdfast: figure(ours.rate),
    Peers: peers.map(({ library, rate }) => `${library} ${figure(rate)}`).join(', '),
    Ratio: ratioText(paired),
  }
  return { label, ratio: paired.isSteady ? paired.ratio : undefined, row }
}

export const callersOf = (count) => (count === 1 ? '1 caller' : `${count} callers`)
