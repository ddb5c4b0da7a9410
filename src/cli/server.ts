import { dataServices } from '../server/services.js'
import { serve } from './serve.js'

export const usage = `Usage: holdfast server [redis.conf] [--directive value…]

Runs a Redis-compatible server in the foreground, on 127.0.0.1:6379. It logs every write to the
working folder before it replies. Flags are redis.conf directives, and override the file.
Each server needs a folder of its own.

  holdfast server --port 7000 --dir ./data
  holdfast server --appendonly no --save ''                 keep nothing on disk
  holdfast server --maxmemory 1gb --maxmemory-policy allkeys-lru
  holdfast server redis.conf --bind 0.0.0.0                 needs requirepass in the file
  holdfast server --port 7001 --dir ./replica --replicaof 127.0.0.1 7000

SIGTERM, Ctrl-C and SHUTDOWN stop it cleanly.`

export function run(args: string[]): Promise<void> {
  return serve(args, { services: dataServices, defaults: { port: 6379 } })
}
