import { appendFileSync, existsSync, readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import type { Settings } from '../../engine/settings/settings.js'
import { toText } from '../config/directive.js'
import { replaceFile } from '../config/rewrite.js'
import { dir } from '../settings.js'
import { stateFile } from './settings.js'

/** Where a node keeps its view of the cluster. */
export interface StateStore {
  /** For messages. */
  readonly name: string
  /** Empty if nothing was ever written. */
  read(): string
  /** Durable when it returns. */
  write(text: string): void
}

export function memoryStore(): StateStore {
  let stored = ''
  return { name: 'the cluster state', read: () => stored, write: (text) => void (stored = text) }
}

/** `cluster-config-file` in `dir`, or memory where there is no `dir`. */
export function configuredStore(settings: Settings): StateStore {
  if (settings.get(dir) === '') return memoryStore()
  const path = resolve(settings.get(dir), toText(settings.get(stateFile)))
  return {
    name: path,
    read: () => (existsSync(path) ? readFileSync(path, 'utf8') : ''),
    write(text) {
      appendFileSync(path, '', { mode: 0o600 })
      replaceFile(path, text)
    },
  }
}
