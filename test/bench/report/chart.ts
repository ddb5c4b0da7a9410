import { times } from './format.js'

const [WIDTH, LABEL_WIDTH, MARGIN, ROW_HEIGHT, TOP] = [760, 290, 60, 26, 44]

/** Horizontal bars of `{ label, ratio }` as SVG, with a line where the other side stands. */
export function barChart({ title, bars: given }) {
  const bars = given.filter(({ ratio }) => ratio !== undefined)
  const height = TOP + bars.length * ROW_HEIGHT + 28
  const scale = (WIDTH - LABEL_WIDTH - MARGIN) / Math.max(1, ...bars.map(({ ratio }) => ratio))
  const x = (ratio) => Math.round(LABEL_WIDTH + ratio * scale)
  const rows = bars.map(({ label, ratio }, index) => {
    const y = TOP + index * ROW_HEIGHT
    return `<text x="${LABEL_WIDTH - 10}" y="${y + 14}" text-anchor="end">${label}</text>
<rect x="${LABEL_WIDTH}" y="${y}" width="${x(ratio) - LABEL_WIDTH}" height="18" fill="${ratio >= 1 ? '#1f6f8b' : '#99a8b2'}"/>
<text x="${x(Math.max(1, ratio)) + 6}" y="${y + 14}">${times(ratio)}</text>`
  })
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">${title}</text>
${rows.join('\n')}
<line x1="${x(1)}" x2="${x(1)}" y1="${TOP - 6}" y2="${height - 24}" stroke="#222" stroke-dasharray="3 3"/>
<text x="${x(1)}" y="${height - 10}" text-anchor="middle">level</text>
</svg>
`
}
