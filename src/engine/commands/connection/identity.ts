import { createHash, timingSafeEqual } from 'node:crypto'
import type { ServerContext } from '../../dispatch/server-context.js'
import { ReplyError } from '../../resp/reply.js'
import type { Session } from '../../session/session.js'
import { requirepass } from '../../settings/general.js'

export const ONLY_USER = 'default'

// Digests are equally long, so the comparison gives away neither a prefix nor the length.
const digestOf = (text: string) => createHash('sha256').update(text, 'latin1').digest()

export function authenticate({ session, settings }: ServerContext, user: string, password: string): void {
  const expected = settings.get(requirepass)
  const isRight = expected === '' || timingSafeEqual(digestOf(password), digestOf(expected))
  if (!isRight || user !== ONLY_USER) {
    throw new ReplyError('WRONGPASS invalid username-password pair or user is disabled.')
  }
  session.hasAuthenticated = true
}

/** CLIENT LIST must stay one line of words for each client. */
export function setName(session: Session, name: string): void {
  if (/[^!-~]/.test(name))
    throw new ReplyError('ERR Client names cannot contain spaces, newlines or special characters.')
  session.rename(name)
}
