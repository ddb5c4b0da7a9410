import { appendFileSync, rmSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { HoldfastError } from '../base/errors.js'
import type { LogLevel } from '../engine/engine.js'
import type { Setting } from '../engine/settings/setting.js'
import { HOLDFAST_VERSION } from '../engine/version.js'
import { stopOptionsOf } from '../server/commands.js'
import { messageOf, toText } from '../server/config/directive.js'
import { expandIncludes, readConfigFile } from '../server/config/file.js'
import { parseFlags } from '../server/config/flags.js'
import { directivesOf, type DirectiveValue } from '../server/config/object.js'
import { formatAddress } from '../server/network/network.js'
import { gatheringTcpNetwork } from '../server/network/tcp.js'
import { diskFileSystem } from '../server/persistence/file-system.js'
import { makeDurableFolder } from '../server/persistence/files.js'
import { Server } from '../server/server.js'
import type { Service } from '../server/service.js'
import * as setting from '../server/settings.js'
import { tlsPort, tlsReplication } from '../server/tls/settings.js'
import { fitClientsToFileLimit } from './file-limit.js'
import { processClock } from './process-clock.js'

export interface Program {
  services: readonly Service[]
  /** Directives that apply unless the file or the flags say otherwise. */
  defaults: Record<string, DirectiveValue>
}

/** Runs a server as this process, from `[config file] [--directive value…]`, until it is told to stop. */
export async function serve(args: readonly string[], { services, defaults }: Program): Promise<void> {
  const { file, directives } = parseFlags(args)
  outliveTerminal()
  let writeLine = (line: string) => console.log(line)
  const server = new Server({
    services,
    defaults: directivesOf({ dir: '.', ...defaults }),
    directives: [...(file === undefined ? [] : readConfigFile(file)), ...expandIncludes(directives)],
    clock: processClock,
    network: gatheringTcpNetwork,
    configFile: file && resolve(file),
    log: (level, text) => writeLine(formatLine(level, text)),
  })
  const folder = server.settings.get(setting.dir)
  await makeDurableFolder(diskFileSystem, folder).catch((error) => {
    throw new HoldfastError('MISCONFIGURED', `Cannot use ${folder} as dir: ${messageOf(error)}`)
  })
  const logFile = pathOf(server, setting.logFile)
  if (logFile) writeLine = openLog(logFile)

  server.log('notice', `Holdfast ${HOLDFAST_VERSION} on Node ${process.versions.node}, in ${folder}`)
  fitClientsToFileLimit(server)
  stopOnSignal(server, 'SIGINT', setting.shutdownOnSigint)
  stopOnSignal(server, 'SIGTERM', setting.shutdownOnSigterm)
  await server.start(() => listen(server))
  const removePidFile = writePidFile(server)
  if (!server.isClosed) server.log('notice', 'Ready to accept connections')
  await server.stopped
  removePidFile()
  server.log('notice', 'Stopped')
}

/** As in Redis, neither a hang-up nor the loss of whoever reads the log ends the server. */
function outliveTerminal(): void {
  process.on('SIGHUP', () => {})
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})
}

function pathOf({ settings }: Server, name: Setting<string>): string | undefined {
  const path = toText(settings.get(name))
  return path === '' ? undefined : resolve(settings.get(setting.dir), path)
}

async function listen(server: Server): Promise<void> {
  const { settings } = server
  const hosts = settings.get(setting.bind)
  const path = pathOf(server, setting.unixSocket)
  const wanted = [
    { hosts, port: settings.get(setting.port), tls: false },
    { hosts, port: settings.get(tlsPort), tls: true },
  ].filter(({ port }) => port !== 0 && hosts.length > 0)
  // The port that other nodes use comes first.
  if (settings.get(tlsReplication)) wanted.reverse()
  if (wanted.length === 0 && path === undefined) {
    throw new HoldfastError(
      'MISCONFIGURED',
      'With port and tls-port 0 or an empty bind, and no unixsocket, no client could connect',
    )
  }
  const places: string[] = []
  for (const endpoints of wanted) {
    for (const address of await server.listen(endpoints))
      places.push(formatAddress(address) + (endpoints.tls ? ' (TLS)' : ''))
  }
  if (path) await server.listenOnPath(path)
  server.log('notice', `Listening on ${places.concat(path ?? []).join(', ')}`)
}

function formatLine(level: LogLevel, text: string): string {
  // A line break in a client's text must not pass for a line of the server's.
  return `${new Date().toISOString()} ${process.pid} ${level}: ${text.replace(/[\r\n]+/g, ' ')}`
}

/** The file is opened for each line, so that logrotate can move it. */
function openLog(path: string): (line: string) => void {
  const append = (text: string) => appendFileSync(path, text, { mode: 0o600 })
  try {
    append('')
  } catch (error) {
    throw new HoldfastError(
      'MISCONFIGURED',
      `Cannot write the logfile: ${messageOf(error)}; --logfile '' logs here`,
    )
  }
  return (line) => {
    try {
      append(`${line}\n`)
    } catch {
      // A full disk must not stop the server from serving reads.
      console.error(line)
    }
  }
}

function writePidFile(server: Server): () => void {
  const path = pathOf(server, setting.pidFile)
  if (path === undefined) return () => {}
  try {
    writeFileSync(path, `${process.pid}\n`)
    return () => rmSync(path, { force: true })
  } catch (error) {
    server.log('warning', `Cannot write the pidfile: ${messageOf(error)}`)
    return () => {}
  }
}

function stopOnSignal(server: Server, signal: NodeJS.Signals, flags: Setting<readonly string[]>): void {
  let isStopping = false
  process.on(signal, () => {
    if (isStopping && signal === 'SIGINT') {
      server.log('warning', 'Interrupted twice: exiting without waiting')
      process.exit(1)
    }
    isStopping = true
    server.log('notice', `Received ${signal}, shutting down`)
    server.shutdown(stopOptionsOf(server.settings.get(flags))).catch(() => (isStopping = false))
  })
}
