/** The one form in which a field's deadline goes to the log and to replicas. */
export function deadlineEffect(key: string, deadline: number, fields: readonly string[]): string[] {
  return ['HPEXPIREAT', key, String(deadline), 'FIELDS', String(fields.length), ...fields]
}
