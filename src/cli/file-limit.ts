import { HoldfastError } from '../base/errors.js'
import { maxclients } from '../engine/settings/general.js'
import { SettingError } from '../engine/settings/setting.js'
import type { ServiceHost } from '../server/service.js'

/** Node takes about 20. The rest is for the log, saves, listeners, a primary, and clients being turned away. */
const RESERVED_FILES = 64

interface Report {
  /** Missing on Windows. */
  userLimits?: { open_files: { soft: number | 'unlimited' } }
}

/** Keeps `maxclients` so low that clients cannot take the files which saving needs. Node has raised the limit already. */
export function fitClientsToFileLimit({ settings, log }: ServiceHost): void {
  const limit = (process.report.getReport() as Report).userLimits?.open_files.soft
  if (typeof limit !== 'number') return
  const room = limit - RESERVED_FILES
  const reason = `the process may open ${limit} files, and needs ${RESERVED_FILES} itself; raise ulimit -n`
  if (room < 1) throw new HoldfastError('MISCONFIGURED', `No client could connect: ${reason}`)
  if (settings.get(maxclients) > room) {
    settings.set(maxclients, room)
    log('warning', `maxclients is lowered to ${room}: ${reason}`)
  }
  settings.vet([maxclients], () => {
    if (settings.get(maxclients) <= room) return
    throw new SettingError(
      `The operating system is not able to handle the specified number of clients, try with ${room}`,
    )
  })
}
