export type InfoFields = ReadonlyMap<string, string>

/** The `name:value` lines of an INFO reply. */
export function parseInfo(text: string): InfoFields {
  return new Map(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, name, value]) => [name!, value!]))
}
