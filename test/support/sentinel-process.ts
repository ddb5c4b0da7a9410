import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { CLI } from './holdfast-server.js'
import { freePort, startProcess } from './processes.js'

const PROGRAMS = {
  redis: (file) => ['redis-server', [file, '--sentinel'], { ready: /Sentinel ID is/ }],
  holdfast: (file) => [process.execPath, [CLI, 'sentinel', file], { ready: /Ready to accept connections/ }],
}

/** Starts redis-sentinel or `holdfast sentinel` on a file of these lines. `start` brings either back on that file. */
export async function startSentinel(lines, kind = 'redis') {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-sentinel-'))
  const file = join(dir, 'sentinel.conf')
  const port = await freePort()
  await writeFile(file, ['bind 127.0.0.1', `port ${port}`, `dir ${dir}`, ...lines].join('\n'))
  let current
  async function start(as = kind) {
    current = await startProcess(...PROGRAMS[as](file))
  }
  await start()
  return {
    host: '127.0.0.1',
    port,
    file,
    start,
    output: () => current.output(),
    kill: (signal?) => current.kill(signal),
    freeze: () => current.freeze(),
    thaw: () => current.thaw(),
    async stop() {
      await current.kill()
      await rm(dir, { recursive: true, force: true })
    },
  }
}
