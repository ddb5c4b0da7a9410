import {
  closeSync,
  existsSync,
  fchmodSync,
  fsyncSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname } from 'node:path'
import { quote } from '../../engine/resp/split-arguments.js'
import type { Setting } from '../../engine/settings/setting.js'
import type { Settings } from '../../engine/settings/settings.js'
import type { Service } from '../service.js'
import { dir } from '../settings.js'
import { configure } from './apply.js'
import type { Directive } from './directive.js'
import { parseLine, readConfigFile, splitLines } from './file.js'

export interface ConfigSource {
  file: string
  /** What applies before the file's own directives. */
  defaults: readonly Directive[]
  services: readonly Service[]
}

/** CONFIG REWRITE: makes the file give today's settings. Comments, and lines that still hold, stay as they are. */
export function rewriteConfig({ file, defaults, services }: ConfigSource, settings: Settings): void {
  if (!existsSync(file)) writeFileSync(file, '', { mode: 0o600 })
  const written = configure([...defaults, ...readConfigFile(file)], services).settings
  const textIn = (source: Settings, setting: Setting) => setting.format(source.get(setting))
  // `save` and `appendonly` have no value until the start, and must not be taken for switched off.
  const stateIn = (source: Settings, setting: Setting) =>
    source.get(setting) !== undefined && textIn(source, setting)
  const changed = settings.all().filter((setting) => stateIn(settings, setting) !== stateIn(written, setting))
  if (changed.length === 0) return

  const lines = splitLines(readFileSync(file, 'latin1'))
  const hasIncludes = lines.some((line) => parseLine(line, file)?.name === 'include')
  const kept = lines.filter((line) => {
    const setting = settings.find(parseLine(line, file)?.name ?? '')
    // A relative `include` starts at the `dir` before it.
    return setting === undefined || !changed.includes(setting) || (setting === dir && hasIncludes)
  })
  while (kept.at(-1) === '') kept.pop()
  const added = changed.flatMap((setting) => linesFor(setting, textIn(settings, setting)))
  replaceFile(file, [...kept, ...added, ''].join('\n'))
}

function linesFor({ name, multiArgument }: Setting, text: string): string[] {
  if (name === 'replicaof' && text === '') return ['replicaof no one']
  const words = multiArgument ? text.split(' ') : [text]
  const line = [name, ...words.map((word) => (/^[\w./:-]+$/.test(word) ? word : quote(word)))].join(' ')
  // `save` lines add up, and an included file may have some.
  return name === 'save' && text !== '' ? ['save ""', line] : [line]
}

/** Gives a file new latin1 contents, so that a crash leaves the old or the new. Its mode stays. */
export function replaceFile(path: string, bytes: string): void {
  const target = realpathSync(path)
  const temporary = `${target}.${process.pid}.tmp`
  try {
    withSyncedFile(temporary, 'w', (descriptor) => {
      fchmodSync(descriptor, statSync(target).mode)
      writeFileSync(descriptor, bytes, 'latin1')
    })
    renameSync(temporary, target)
  } finally {
    rmSync(temporary, { force: true })
  }
  // Windows cannot sync a folder.
  if (process.platform !== 'win32') withSyncedFile(dirname(target), 'r', () => {})
}

function withSyncedFile(path: string, flags: string, use: (descriptor: number) => void): void {
  const descriptor = openSync(path, flags, 0o600)
  try {
    use(descriptor)
    fsyncSync(descriptor)
  } finally {
    closeSync(descriptor)
  }
}
