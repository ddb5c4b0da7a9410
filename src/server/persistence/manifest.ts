import { quote, splitArguments } from '../../engine/resp/split-arguments.js'
import { toBytes, toText } from '../config/directive.js'
import { unreadable } from './files.js'

export interface LogPart {
  name: string
  sequence: number
}

/** Which files make up the append-only log: the data as of the last rewrite, then the writes since, in order. */
export interface Manifest {
  base?: LogPart
  increments: LogPart[]
}

const BYTE_ORDER_MARK = /^\xef\xbb\xbf/

/** Reads lines such as `file appendonly.aof.1.base.rdb seq 1 type b`. */
export function parseManifest(path: string, bytes: Buffer): Manifest {
  const manifest: Manifest = { increments: [] }
  let offset = 0
  for (const rawLine of bytes.toString('latin1').split('\n')) {
    const line = rawLine.replace(BYTE_ORDER_MARK, '').trim()
    const problem = line === '' || line.startsWith('#') ? undefined : addPart(manifest, line)
    if (problem) throw unreadable(path, offset, problem)
    offset += rawLine.length + 1
  }
  if (partsOf(manifest).length === 0) throw unreadable(path, 0, 'it lists no file')
  return manifest
}

/** Gives what is wrong with the line, if anything. */
function addPart(manifest: Manifest, line: string): string | undefined {
  const words = splitArguments(line) ?? []
  const field = (key: string) => words.find((_, at) => at % 2 === 1 && words[at - 1]!.toLowerCase() === key)
  const name = toText(field('file') ?? '')
  const part = { name, sequence: Number(field('seq')) }
  const type = field('type')
  if (name === '' || !Number.isSafeInteger(part.sequence) || words.length % 2 === 1) {
    return 'a line is not of the form "file NAME seq NUMBER type LETTER"'
  }
  if (/[/\\]/.test(name)) return 'a file is outside the folder'
  if (type === 'b') {
    if (manifest.base) return 'there is a second base file'
    manifest.base = part
  } else if (type === 'i') {
    if (part.sequence <= (manifest.increments.at(-1)?.sequence ?? 0)) return 'the files are out of order'
    manifest.increments.push(part)
  } else if (type !== 'h') {
    // "h" is history: a file that Redis was about to delete.
    return 'the type of a file is none of b, i and h'
  }
  return undefined
}

export function formatManifest({ base, increments }: Manifest): Buffer {
  const line = ({ name, sequence }: LogPart, type: string) => {
    const written = /^[\w.-]+$/.test(name) ? name : quote(toBytes(name))
    return `file ${written} seq ${sequence} type ${type}\n`
  }
  return Buffer.from([base ? line(base, 'b') : '', ...increments.map((part) => line(part, 'i'))].join(''))
}

export function partsOf({ base, increments }: Manifest): LogPart[] {
  return base ? [base, ...increments] : increments
}
