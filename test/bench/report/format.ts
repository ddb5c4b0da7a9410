import { median } from '../turns.js'

/** Three significant digits: more would claim a precision that no run has. */
export const figure = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 })

export const times = (ratio) => `${ratio.toFixed(2)}×`

/** The median, and how far the rounds lay from it. */
export function withSpread(values) {
  const spread = (Math.max(...values) - Math.min(...values)) / 2 / median(values)
  return `${figure(median(values))} ±${Math.round(100 * spread)}%`
}

/** A goal, and whether it was met. */
export const verdict = (goal, isMet) => `${goal}: ${isMet ? 'met' : '**missed**'}`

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
