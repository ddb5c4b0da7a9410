// One of several processes that all try to run the same job. Arguments: a folder, and the URL of Redis.
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { connect } from 'holdfast'

const [folder, url] = process.argv.slice(2)
const report = join(folder, 'monthly-report.txt')
const { once, close } = connect(url)

async function makeReport({ mayHaveRun, signal }) {
  if (mayHaveRun && existsSync(report)) return `process ${process.pid} found it written`
  await writeFile(report, `Made by process ${process.pid}\n`, { signal })
  console.log(`Process ${process.pid} made the report, and dies before Redis hears of it.`)
  process.exit(1)
}

// The short lease lets the next process take over soon.
const outcome = await once(`report:${folder}`, makeReport, { keep: '1h', ttl: '1s' })
console.log(`Process ${process.pid} got the result: ${outcome}.`)
await close()
