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
import { parseConfig, parseLine, readConfigFile, splitLines } from './file.js'

export interface ConfigSource {
  file: string
  /** What applies before the file's own directives. */
  defaults: readonly Directive[]
  services: readonly Service[]
}

/** A change to a config file. */
export interface Edit {
  /** Whether a line of the file must go. */
  outdates(directive: Directive): boolean
  /** The words of each line to add at the end. */
  added: readonly (readonly string[])[]
}

export const NO_EDIT: Edit = { outdates: () => false, added: [] }

const spell = (word: string) => (/^[!#-&(-~]+$/.test(word) ? word : quote(word))

/** Makes all edits in one write, so that a failure cannot leave some. Comments and the other lines stay as they are. */
export function editConfigFile(file: string, edits: readonly Edit[]): void {
  const lines = splitLines(readFileSync(file, 'latin1'))
  const kept = lines.filter((line, index) => {
    const directive = parseLine(line, `${file}:${index + 1}`)
    return directive === undefined || !edits.some((edit) => edit.outdates(directive))
  })
  const added = edits.flatMap((edit) => edit.added).map((words) => words.map(spell).join(' '))
  if (kept.length === lines.length && added.length === 0) return
  while (kept.at(-1) === '') kept.pop()
  replaceFile(file, [...kept, ...added, ''].join('\n'))
}

/** CONFIG REWRITE: makes the file give today's settings and users. */
export function rewriteConfig(source: ConfigSource, settings: Settings, editUsers = () => NO_EDIT): void {
  if (!existsSync(source.file)) writeFileSync(source.file, '', { mode: 0o600 })
  editConfigFile(source.file, [editUsers(), editSettings(source, settings)])
}

function editSettings({ file, defaults, services }: ConfigSource, settings: Settings): Edit {
  const written = configure([...defaults, ...readConfigFile(file)], services).settings
  const textIn = (source: Settings, setting: Setting) => setting.format(source.get(setting))
  // `save` and `appendonly` have no value until the start, and must not be taken for switched off.
  const stateIn = (source: Settings, setting: Setting) =>
    source.get(setting) !== undefined && textIn(source, setting)
  const changed = settings.all().filter((setting) => stateIn(settings, setting) !== stateIn(written, setting))
  const hasIncludes = parseConfig(readFileSync(file, 'latin1'), file).some(({ name }) => name === 'include')
  return {
    outdates({ name }) {
      const setting = settings.find(name)
      // A relative `include` starts at the `dir` before it.
      return setting !== undefined && changed.includes(setting) && !(setting === dir && hasIncludes)
    },
    added: changed.flatMap((setting) => linesFor(setting, textIn(settings, setting))),
  }
}

function linesFor({ name, multiArgument }: Setting, text: string): string[][] {
  if (name === 'replicaof' && text === '') return [[name, 'no', 'one']]
  const line = [name, ...(multiArgument ? text.split(' ') : [text])]
  // `save` lines add up, and an included file may have some.
  return name === 'save' && text !== '' ? [[name, ''], line] : [line]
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
