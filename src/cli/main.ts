#!/usr/bin/env node
import { HoldfastError } from '../base/errors.js'
import { HOLDFAST_VERSION } from '../engine/version.js'

interface Subcommand {
  summary: string
  load(): Promise<{ usage: string; run(args: string[]): Promise<void> | void }>
}

const SUBCOMMANDS: Record<string, Subcommand> = {
  server: { summary: 'Run the Redis-compatible server', load: () => import('./server.js') },
  sentinel: { summary: 'Watch primaries, and replace one that fails', load: () => import('./sentinel.js') },
  cache: { summary: 'Show the state of an entry, or clear some', load: () => import('./cache.js') },
  locks: { summary: 'Show who holds which locks, or end a holder', load: () => import('./locks.js') },
  postgres: { summary: 'Print the migration for followPostgres', load: () => import('./postgres.js') },
}

const USAGE = [
  'Usage: holdfast <command> [arguments]',
  '',
  ...Object.entries(SUBCOMMANDS).map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`),
  '',
  '`holdfast <command> --help` describes a command; `holdfast --version` gives the version.',
].join('\n')

const isHelp = (arg: string | undefined) => arg === '--help' || arg === '-h'
const isVersion = (arg: string | undefined) => arg === '--version' || arg === '-v'

async function main([name, ...args]: string[]): Promise<void> {
  if (isHelp(name) || name === 'help') return console.log(USAGE)
  if (isVersion(name) || isVersion(args[0])) return console.log(`holdfast ${HOLDFAST_VERSION}`)
  if (name === undefined || !Object.hasOwn(SUBCOMMANDS, name)) {
    const problem = name === undefined ? 'no command given' : `unknown command "${name}"`
    throw new HoldfastError('BAD_ARGUMENT', `${problem}\n\n${USAGE}`)
  }
  const subcommand = await SUBCOMMANDS[name]!.load()
  return args.some(isHelp) ? console.log(subcommand.usage) : subcommand.run(args)
}

main(process.argv.slice(2)).catch((error: unknown) => {
  // An error of ours explains itself; any other is a fault, and its stack is wanted.
  console.error(error instanceof HoldfastError ? `holdfast: ${error.message}` : error)
  process.exitCode = 1
})
