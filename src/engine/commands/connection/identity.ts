import { excerpt } from '../../errors.js'
import { ReplyError } from '../../resp/reply.js'
import type { Session } from '../../session/session.js'

/** CLIENT LIST must stay one line of words for each client. */
function requireWord(what: string, text: string): void {
  if (/[^!-~]/.test(text))
    throw new ReplyError(`ERR ${what} cannot contain spaces, newlines or special characters.`)
}

export function setName(session: Session, name: string): void {
  requireWord('Client names', name)
  session.rename(name)
}

export function setLibrary(session: Session, attribute: string, value: string): void {
  const field = attribute.toLowerCase()
  if (field !== 'lib-name' && field !== 'lib-ver')
    throw new ReplyError(`ERR Unrecognized option '${excerpt(attribute)}'`)
  requireWord(attribute, value)
  const { account } = session
  account.take(value.length)
  account.release(session.library?.[field].length ?? 0)
  session.library = { 'lib-name': '', 'lib-ver': '', ...session.library, [field]: value }
}
