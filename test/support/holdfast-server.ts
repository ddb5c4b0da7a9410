import { fileURLToPath } from 'node:url'
import { startServerProcess } from './redis-server.js'

/** The built command line. */
export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url))

/** Starts `holdfast server` as `startRedis` starts redis-server. */
export function startHoldfast(directives = {}) {
  return startServerProcess([process.execPath, CLI, 'server'], { appendonly: 'no', ...directives })
}
