/** A tag's name, and its version when the load began. */
export type TagVersion = readonly [name: string, version: string]

/** Stored as `1 <staleMs> <lifeMs> <tags>\n<payload>`. The fill script writes it. */
export interface Entry {
  /** The first line. */
  readonly header: string
  /** The key outlives the value's freshness by this much, for `staleIfError`. */
  readonly staleMs: number
  /** How long it was stored for. Zero if it is not to be refreshed ahead: it never expires, or a write cut it short. */
  readonly lifeMs: number
  readonly tags: readonly TagVersion[]
  readonly payload: string
}

const HEADER = /^1 (\d+) (\d+) ([^\n]*)(?=\n)/
const NO_TAGS: readonly TagVersion[] = []

export function formatTags(tags: readonly TagVersion[]): string {
  return tags.length === 0 ? '' : JSON.stringify(tags)
}

function parseTags(text: string): readonly TagVersion[] | undefined {
  try {
    return (JSON.parse(text) as unknown[][]).map(([name, version]) => [String(name), String(version)])
  } catch {
    return undefined
  }
}

export function headerOf(text: string): string {
  return text.split('\n', 1)[0]!
}

export function parseEntry(text: string): Entry | undefined {
  const match = HEADER.exec(text)
  if (match === null) return undefined
  const header = match[0]
  const tags = match[3] ? parseTags(match[3]) : NO_TAGS
  return (
    tags && { header, staleMs: +match[1]!, lifeMs: +match[2]!, tags, payload: text.slice(header.length + 1) }
  )
}

/** An entry stored without one of a reader's tags would not end with that tag, so it is not for that reader. */
export function carriesTags(tags: readonly TagVersion[], names: readonly string[]): boolean {
  return names.every((name) => tags.some((tag) => tag[0] === name))
}
