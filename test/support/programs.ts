import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'
import { delimiter, join } from 'node:path'

// Debian keeps PostgreSQL's server programs off the PATH.
const DEBIAN_POSTGRES = '/usr/lib/postgresql'
const postgresFolders = existsSync(DEBIAN_POSTGRES)
  ? readdirSync(DEBIAN_POSTGRES).map((version) => join(DEBIAN_POSTGRES, version, 'bin'))
  : []

/** The outside programs that some tests need, and what is left out without each. */
export const PROGRAMS = {
  'redis-server': 'everything on real Redis, Sentinel and Cluster, and the comparisons with it',
  'redis-cli': 'the tests that drive a server with redis-cli',
  'redis-benchmark': 'the run of redis-benchmark against the bundled server',
  'redis-check-rdb': 'the check of written RDB files',
  'redis-check-aof': 'the check of written AOF files',
  openssl: 'the TLS tests',
  postgres: 'everything on PostgreSQL',
  pgbouncer: 'the tests through PgBouncer',
}

export function findProgram(name) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...postgresFolders]
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path))
}

/** For `describe.runIf(has('redis-server'))`. */
export function has(name: keyof typeof PROGRAMS) {
  return findProgram(name) !== undefined
}

/** Whether the redis-server on the PATH is Redis itself, in a release such as `8.0`. */
export function isRedis(release) {
  if (!has('redis-server')) return false
  return execFileSync('redis-server', ['--version'], { encoding: 'utf8' }).startsWith(
    `Redis server v=${release}.`,
  )
}

/** Of the redis-server on the PATH, which may be a Valkey. False if there is none. */
export function isRedisOlderThan(version) {
  if (!has('redis-server')) return false
  const [, found] = /v=(\S+)/.exec(execFileSync('redis-server', ['--version'], { encoding: 'utf8' }))
  return found.localeCompare(version, 'en', { numeric: true }) < 0
}
