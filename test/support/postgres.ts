import { execFile, execFileSync } from 'node:child_process'
import { chown, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { freePort, startProcess } from './processes.js'
import { findProgram } from './programs.js'

// PostgreSQL refuses to run as root.
function unprivilegedUser() {
  if (process.getuid?.() !== 0) return undefined
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']))
  return { uid: id('-u'), gid: id('-g') }
}

/** Starts an empty PostgreSQL on loopback, in a folder that `stop()` removes. */
export async function startPostgres() {
  const postgres = findProgram('postgres')
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-postgres-'))
  const user = unprivilegedUser()
  if (user) await chown(dir, user.uid, user.gid)
  const options = { ...user, cwd: dir }

  const initFlags = ['-D', dir, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync']
  await promisify(execFile)(join(dirname(postgres), 'initdb'), initFlags, options)
  const port = await freePort()
  const flags = ['-D', dir, '-h', '127.0.0.1', '-p', String(port), '-k', '', '-F']
  const server = await startProcess(postgres, flags, { ...options, ready: /ready to accept connections/ })

  return {
    port,
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async stop() {
      // Its "immediate shutdown": unlike SIGKILL, it ends the back-end processes too.
      await server.kill('SIGQUIT')
      await rm(dir, { recursive: true, force: true })
    },
  }
}
