export type InfoFields = Record<string, string | number | bigint>

/** Redis's order. Any other section follows these. */
const ORDER =
  'server clients memory persistence stats replication cpu modules commandstats errorstats latencystats cluster keyspace'
const NOT_BY_DEFAULT = ['commandstats', 'latencystats']

/** The sections of INFO. Several parts of the server may each add fields to one. */
export class Info {
  private readonly sections = new Map<string, (() => InfoFields)[]>(
    ORDER.split(' ').map((name) => [name, []]),
  )

  /** Later fields replace earlier ones of the same name. */
  add(section: string, fields: () => InfoFields): void {
    this.sections.set(section, [...(this.sections.get(section) ?? []), fields])
  }

  replace(section: string, fields: () => InfoFields): void {
    this.sections.set(section, [fields])
  }

  remove(section: string): void {
    this.sections.delete(section)
  }

  render(requested: readonly string[]): string {
    const names = new Set(requested.length === 0 ? ['default'] : requested.map((name) => name.toLowerCase()))
    const isWanted = (name: string) =>
      names.has(name) ||
      names.has('all') ||
      names.has('everything') ||
      (names.has('default') && !NOT_BY_DEFAULT.includes(name))
    return [...this.sections]
      .filter(([name]) => isWanted(name))
      .map(([name, sources]) => renderSection(name, sources))
      .join('\r\n')
  }
}

function renderSection(name: string, sources: (() => InfoFields)[]): string {
  const title = name === 'cpu' ? 'CPU' : name.charAt(0).toUpperCase() + name.slice(1)
  const fields = new Map(sources.flatMap((source) => Object.entries(source())))
  return `# ${title}\r\n${[...fields].map(([field, value]) => `${field}:${value}\r\n`).join('')}`
}
