import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freePort, startProcess } from './processes.js'

const PORT_ATTEMPTS = 5

/** A replica's first sync starts at once, where Redis would wait five seconds for more replicas to come. */
export const REPLICATION_DIRECTIVES = { 'repl-diskless-sync-delay': 0, 'repl-diskless-load': 'swapdb' }

/**
 * Starts redis-server on loopback, in a folder of its own and with persistence off, unless `directives` say otherwise.
 * `kill()` ends the process, `start()` brings it back on the same port and folder, `stop()` also removes the folder.
 */
export function startRedis(directives = {}) {
  return startServerProcess(['redis-server'], directives)
}

/** The same for any program that takes redis-server's flags. */
export async function startServerProcess([program, ...args], directives) {
  const dir = directives.dir ?? (await mkdtemp(join(tmpdir(), 'holdfast-redis-')))
  let port
  let current

  async function start() {
    const flags = Object.entries({ bind: '127.0.0.1', save: '', ...directives, port, dir }).flatMap(
      ([name, value]) => [`--${name}`, ...[value].flat().map(String)],
    )
    current = await startProcess(program, [...args, ...flags], { ready: /Ready to accept connections/ })
  }

  // Another test file may take the port between the look-up and the start.
  for (let attempt = 1; current === undefined; attempt++) {
    port = directives.port ?? (await freePort())
    await start().catch((error) => {
      if (attempt === PORT_ATTEMPTS || !error.message.includes('Address already in use')) throw error
    })
  }

  return {
    host: '127.0.0.1',
    port,
    dir,
    url: `redis://127.0.0.1:${port}`,
    start,
    output: () => current.output(),
    exited: () => current.exited,
    kill: (signal?) => current.kill(signal),
    freeze: () => current.freeze(),
    thaw: () => current.thaw(),
    async stop() {
      await current.kill()
      if (directives.dir === undefined) await rm(dir, { recursive: true, force: true })
    },
  }
}
