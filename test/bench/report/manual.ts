import { readFile, writeFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import * as prettier from 'prettier'
import { barChart } from './chart.js'

const PAGE = fileURLToPath(new URL('../../../docs/benchmarks.md', import.meta.url))

/** Replaces what stands between a section's two marks in docs/benchmarks.md, and draws its chart beside that. */
export async function writeToManual(section, markdown, chart?) {
  const [open, close] = [`<!-- ${section} -->`, `<!-- /${section} -->`]
  const page = await readFile(PAGE, 'utf8')
  if (!page.includes(open) || !page.includes(close)) throw new Error(`${PAGE} has no ${open} and ${close}`)
  const picture = `benchmarks-${section}.svg`
  if (chart) await writeFile(new URL(`../../../docs/${picture}`, import.meta.url), barChart(chart))
  const parts = [
    page.slice(0, page.indexOf(open)) + open,
    chart ? `![${chart.title}](${picture})` : '',
    markdown,
    page.slice(page.indexOf(close)),
  ]
  const options = { ...(await prettier.resolveConfig(PAGE)), filepath: PAGE }
  await writeFile(PAGE, await prettier.format(parts.join('\n\n'), options))
}
