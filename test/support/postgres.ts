import { execFile, execFileSync } from 'node:child_process'
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises'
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

async function ownFolder() {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-postgres-'))
  const user = unprivilegedUser()
  if (user) await chown(dir, user.uid, user.gid)
  return { dir, options: { ...user, cwd: dir } }
}

/**
 * Starts an empty PostgreSQL on loopback, in a folder that `stop()` removes. `shutDown()` and `crash()` end the
 * process, and `start()` brings it back on the same port.
 */
export async function startPostgres(settings = {}) {
  const postgres = findProgram('postgres')
  const { dir, options } = await ownFolder()
  const initFlags = ['-D', dir, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync']
  await promisify(execFile)(join(dirname(postgres), 'initdb'), initFlags, options)
  const port = await freePort()
  const flags = ['-D', dir, '-h', '127.0.0.1', '-p', String(port), '-k', '']
  for (const [name, value] of Object.entries({ fsync: 'off', ...settings })) flags.push(`--${name}=${value}`)

  let server
  async function start() {
    server = await startProcess(postgres, flags, { ...options, ready: /ready to accept connections/ })
  }
  // Its "immediate shutdown": unlike SIGKILL, it ends the back-end processes too.
  const crash = () => server.kill('SIGQUIT')
  await start()

  return {
    port,
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    start,
    crash,
    shutDown: () => server.kill('SIGINT'),
    async stop() {
      await crash()
      await rm(dir, { recursive: true, force: true })
    },
  }
}

/** Starts PgBouncer in transaction mode, in front of every database of a server, for one role. */
export async function startPgBouncer(server, role, poolSize) {
  const { dir, options } = await ownFolder()
  const port = await freePort()
  const config = `[databases]
* = host=127.0.0.1 port=${server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = ${poolSize}
server_round_robin = 1
`
  await writeFile(join(dir, 'users.txt'), `"${role}" ""\n`)
  await writeFile(join(dir, 'pgbouncer.ini'), config)
  const bouncer = await startProcess(findProgram('pgbouncer'), ['pgbouncer.ini'], {
    ...options,
    ready: /process up/,
  })
  return {
    port,
    async stop() {
      await bouncer.kill()
      await rm(dir, { recursive: true, force: true })
    },
  }
}
