import { HoldfastError } from '../base/errors.js'
import { retry, type Sources } from '../client/retry.js'
import { sqlStateOf, type Database } from './database.js'
import type { Kind } from './keys.js'
import { grant, migration, REFUSAL } from './migration.js'
import {
  DEFAULT_SCHEMA,
  formatDeclaration,
  quoteName,
  quotePath,
  quoteText,
  quoteTexts,
  token,
  type Declaration,
} from './names.js'

/** A declared table, as it was found when following began. Its path has the schema. */
export interface Table extends Declaration {
  /** Its name in the change table. */
  readonly token: string
  readonly kinds: Readonly<Record<string, Kind>>
}

/** What is followed. */
export interface Source {
  /** The same at every address of the database, and on its standbys. */
  readonly serverId: string
  readonly databaseName: string
  readonly schema: string
  /** In the order of the declarations. */
  readonly tables: readonly Table[]
}

/** What the SQL function `inspect` gives. */
export interface Status {
  /** Every write to the table fires a trigger. */
  readonly isRecorded: boolean
  /** Of the columns that are recorded. */
  readonly kinds: Readonly<Record<string, Kind>>
  /** The trigger reads a column that has been dropped or changed, and so counts each write for all rows. */
  readonly isOutdated: boolean
  readonly fingerprint: string
  /** Why no migration would help. */
  readonly refusal?: string | null
}

interface Survey {
  serverId: string
  databaseName: string
  role: string
  isInstalled: boolean
  mayUseSchema: boolean | null
  schemas: (string | null)[]
}

const INSTALL_PATIENCE_MS = 30_000
const LOCK_NOT_AVAILABLE = '55P03'
const DEADLOCK_DETECTED = '40P01'
/** Classes of SQLSTATE: a feature, a password, a name, a privilege, or a read-only server. */
const LASTING_FAULT = /^(0A|28|3D|3F|42|25006)/

const misconfigured = (message: string, cause?: unknown) =>
  new HoldfastError('MISCONFIGURED', message, cause === undefined ? {} : { cause })

export function classify(error: unknown): HoldfastError {
  if (error instanceof HoldfastError) return error
  const [state, { message }] = [String(sqlStateOf(error)), error as Error]
  if (state === REFUSAL) return misconfigured(`Cannot follow: ${message}`)
  if (LASTING_FAULT.test(state)) return misconfigured(`PostgreSQL refused: ${message}`, error)
  return new HoldfastError('UNAVAILABLE', `PostgreSQL is unavailable: ${message || state}`, { cause: error })
}

export function remedy(schema: string, declarations: readonly Declaration[]): string {
  const flag = schema === DEFAULT_SCHEMA ? '' : `--schema ${schema} `
  const command = `npx holdfast postgres sql ${flag}${declarations.map(formatDeclaration).join(' ')}`
  return `As the tables' owner, run what this prints: ${command}`
}

/** SQL for an array with the status of each table. */
export function inspection(schema: string, tables: readonly Declaration[]): string {
  const inspect = ({ path, columns }: Declaration) =>
    `${quoteName(schema)}.inspect(${quoteText(quotePath(path))}, ${quoteTexts(columns)})`
  return `to_jsonb(ARRAY[${tables.map(inspect).join(', ')}])`
}

/** What keeps a table from being followed as it was declared. With `kinds`, its columns must still be of those. */
export function problemOf(
  schema: string,
  table: Declaration & Partial<Table>,
  status: Status | null,
): string | undefined {
  const name = quotePath(table.path)
  if (status === null) return `There is no table ${name}`
  if (status.refusal) return `Cannot follow: ${status.refusal}`
  if (!status.isRecorded) return `A trigger of ${name} is missing or disabled. ${remedy(schema, [table])}`
  for (const column of table.columns) {
    if (!Object.hasOwn(status.kinds, column))
      return `The triggers of ${name} do not record ${quoteName(column)}. ${remedy(schema, [table])}`
    if (table.kinds && table.kinds[column] !== status.kinds[column])
      return `The type of ${name}.${quoteName(column)} has changed. Start this process again`
  }
  return undefined
}

async function survey(db: Database, schema: string, declarations: readonly Declaration[]): Promise<Survey> {
  const names = quoteTexts(declarations.map(({ path }) => quotePath(path)))
  const found = await db.queryAsApp(`SELECT jsonb_build_object(
    'serverId', (pg_control_system()).system_identifier::text, 'databaseName', current_database(), 'role', session_user,
    'isInstalled', EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('${quoteName(schema)}') AND proname = 'poll'),
    'mayUseSchema', has_schema_privilege(session_user, to_regnamespace('${quoteName(schema)}'), 'USAGE'),
    'schemas', ARRAY(SELECT nspname FROM unnest(${names}) WITH ORDINALITY AS declared(name, position)
      LEFT JOIN pg_class ON pg_class.oid = to_regclass(name) LEFT JOIN pg_namespace ON pg_namespace.oid = relnamespace
      ORDER BY position))`)
  return JSON.parse(found!) as Survey
}

/** A transaction for each table, so that no table stays locked while another is waited for. */
async function install(sources: Sources, db: Database, schema: string, tables: readonly Declaration[]) {
  const until = sources.clock.monotonic() + INSTALL_PATIENCE_MS
  const when = (error: Error) => [LOCK_NOT_AVAILABLE, DEADLOCK_DETECTED].includes(String(sqlStateOf(error)))
  for (const statement of migration(schema, tables)) {
    await retry(sources, () => db.queryAsApp(statement), { until, when }).catch((error: Error) => {
      if (!LASTING_FAULT.test(String(sqlStateOf(error)))) throw error
      throw misconfigured(`Cannot install the triggers: ${error.message}. ${remedy(schema, tables)}`, error)
    })
  }
}

/** Finds the tables, and makes sure that their writes are recorded. Where they already are, it takes no lock. */
export async function setUp(
  sources: Sources,
  db: Database,
  declarations: readonly Declaration[],
  { schema, mayInstall }: { schema: string; mayInstall: boolean },
): Promise<Source> {
  const { schemas, role, isInstalled, mayUseSchema, ...identity } = await survey(db, schema, declarations)
  const found = declarations.map(({ path, columns }, index) => {
    if (!schemas[index]) throw misconfigured(`There is no table ${quotePath(path)}. Letter case counts`)
    return { path: [schemas[index], path.at(-1)!], columns }
  })
  if (isInstalled && !mayUseSchema)
    throw misconfigured(`This role may not follow. As the tables' owner, run: ${grant(schema, role)}`)

  const statuses = isInstalled
    ? (JSON.parse((await db.query(`SELECT ${inspection(schema, found)}`))!) as (Status | null)[])
    : undefined
  const problems = found.map((table, index) =>
    statuses
      ? problemOf(schema, table, statuses[index]!)
      : `The triggers are missing. ${remedy(schema, found)}`,
  )
  const due = found.filter((_, index) => problems[index] ?? statuses![index]!.isOutdated)
  if (mayInstall && due.length > 0) {
    await install(sources, db, schema, due)
    return setUp(sources, db, declarations, { schema, mayInstall: false })
  }
  const distinct = new Set(problems.filter(Boolean))
  if (distinct.size > 0) throw misconfigured([...distinct].join('\n'))

  const tables = found.map((table, index) => ({
    ...table,
    token: table.path.map(token).join('.'),
    kinds: statuses![index]!.kinds,
  }))
  return { ...identity, schema, tables }
}
