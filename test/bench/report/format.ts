import { median, spreadOf } from '../turns.js'

/** Three significant digits: more would claim a precision that no run has. */
export const figure = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 })

export const times = (ratio) => `${ratio.toFixed(2)}×`

export const percent = (share) => `${Math.round(100 * share)}%`

/** The median, and how far the rounds lay from it. */
export const withSpread = (values) => `${figure(median(values))} ±${percent(spreadOf(values))}`

/** Takes what `pairedRatio` gives. */
export const ratioText = ({ ratio, spread, isSteady }) =>
  isSteady ? `${times(ratio)} ±${percent(spread)}` : 'unsteady'

/** Rows are objects whose field names are the headings. */
export function table(rows) {
  const headings = [...new Set(rows.flatMap(Object.keys))]
  const line = (cells) => `| ${cells.join(' | ')} |`
  const cellsOf = (row) =>
    headings.map((heading) =>
      typeof row[heading] === 'number' ? figure(row[heading]) : (row[heading] ?? ''),
    )
  return [headings, headings.map(() => '---'), ...rows.map(cellsOf)].map(line).join('\n')
}
