import { HoldfastError } from '../base/errors.js'
import { parseFlags } from '../server/config/flags.js'
import { sentinel } from '../server/sentinel/index.js'
import { serve } from './serve.js'

export const usage = `Usage: holdfast sentinel sentinel.conf [--directive value…]

Runs a sentinel in the foreground, on 127.0.0.1:26379. It watches primaries of Holdfast or Redis,
and with other sentinels replaces one that fails. It keeps its state in the config file, so each
sentinel needs a file of its own that it can write. Flags are directives, and override the file.

  echo 'sentinel monitor main 127.0.0.1 7000 2' > sentinel.conf
  holdfast sentinel sentinel.conf --port 27000
  holdfast sentinel sentinel.conf --sentinel down-after-milliseconds main 5000

SIGTERM, Ctrl-C and SHUTDOWN stop it.`

export async function run(args: string[]): Promise<void> {
  if (parseFlags(args).file === undefined) {
    throw new HoldfastError('BAD_ARGUMENT', `a sentinel needs a config file to keep its state in\n\n${usage}`)
  }
  await serve(args, { services: [sentinel], defaults: { port: 26379 } })
}
