import { parseArgs } from 'node:util'
import { HoldfastError } from '../base/errors.js'
import { grant, migration, undoing } from '../postgres/migration.js'
import { DEFAULT_SCHEMA, parseDeclaration, requireIdentifier, requireSchema } from '../postgres/names.js'

export const usage = `Usage: holdfast postgres sql [options] table[:column,…] …

Prints the migration that followPostgres needs, with its undoing as a comment. It connects to nothing.
A table may be schema.table. Letter case counts. Put a name that holds . : , or " in double quotes.

  --role NAME      lets this role follow too, if the app is not the tables' owner; may be repeated
  --schema NAME    as given to followPostgres; default ${DEFAULT_SCHEMA}
  --undo           prints only the undoing

Example: holdfast postgres sql products:id,shop_id sales.orders:id`

const OPTIONS = {
  role: { type: 'string', multiple: true },
  schema: { type: 'string', default: DEFAULT_SCHEMA },
  undo: { type: 'boolean' },
} as const

function parse(args: string[]) {
  try {
    const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true })
    const [action, ...tables] = positionals
    if (action !== 'sql')
      throw new Error(action ? `unknown command "postgres ${action}"` : '"sql" is missing')
    if (tables.length === 0) throw new Error('no table is named')
    return {
      isUndo: values.undo,
      schema: requireSchema(values.schema),
      roles: (values.role ?? []).map((role) => requireIdentifier('--role', role)),
      declarations: tables.map(parseDeclaration),
    }
  } catch (error) {
    throw new HoldfastError('BAD_ARGUMENT', `${(error as Error).message}\n\n${usage}`)
  }
}

export function run(args: string[]): void {
  const { isUndo, schema, roles, declarations } = parse(args)
  const undo = undoing(schema, declarations).join('\n')
  if (isUndo) return console.log(undo)
  const statements = [...migration(schema, declarations), ...roles.map((role) => grant(schema, role))]
  console.log(`${statements.join('\n')}\n\n${`To undo it:\n${undo}`.replace(/^/gm, '-- ')}`)
}
