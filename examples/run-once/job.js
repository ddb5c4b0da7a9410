// One of several processes that all try to run the same job. Arguments: a folder, then the nodes' URLs.
import { existsSync } from 'node:fs'
import { rename, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { connectRedlock } from 'holdfast'

const [folder, ...urls] = process.argv.slice(2)
const report = join(folder, 'monthly-report.txt')
const redlock = connectRedlock(urls)

// The lock makes the runs take turns; the stored result makes every run after the first do nothing. The others wait
// rather than leave, so one of them takes over if the first dies halfway.
const outcome = await redlock.withLock('monthly-report', async ({ signal, token }) => {
  if (existsSync(report)) return 'found the report done'
  await sleep(200, undefined, { signal })
  const draft = `${report}.${token}`
  await writeFile(draft, `Made by process ${process.pid}\n`, { signal })
  await rename(draft, report)
  return 'made the report'
})

console.log(`Process ${process.pid} ${outcome}.`)
await redlock.close()
