/** The other node broke the protocol or refused. The link is dropped, and tried again later. */
export class SyncError extends Error {}

export interface Introduction {
  user: string
  password: string
  port(): number
  ip: string
  /** Where this node's data stands, if it has a stream to continue. */
  position: { id: string; offset: number } | undefined
}

export type SyncPlan =
  { kind: 'full'; id: string; offset: number } | { kind: 'partial'; id: string | undefined }

/** The replica's side of the opening: yields each command, and is given the line that answers it. */
export function* handshake(self: Introduction): Generator<string[], SyncPlan, string> {
  const pong = yield ['PING']
  if (!/^(\+|-NOAUTH|-NOPERM)/.test(pong)) throw refusal('PING', pong)

  if (self.password !== '') {
    const answer = yield self.user === '' ? ['AUTH', self.password] : ['AUTH', self.user, self.password]
    if (answer.startsWith('-')) throw refusal('masterauth', answer)
  } else if (pong.startsWith('-NOAUTH')) throw new SyncError('the primary wants a password: set masterauth')

  // A primary that does not know one of these can still serve, so the answers do not matter.
  yield ['REPLCONF', 'listening-port', String(self.port())]
  if (self.ip !== '') yield ['REPLCONF', 'ip-address', self.ip]
  yield ['REPLCONF', 'capa', 'eof', 'capa', 'psync2']

  // PSYNC names the first byte that is wanted, counting from 1.
  const answer = yield self.position
    ? ['PSYNC', self.position.id, String(self.position.offset + 1)]
    : ['PSYNC', '?', '-1']
  const full = /^\+FULLRESYNC (\w{40}) (\d{1,16})$/.exec(answer)
  if (full) return { kind: 'full', id: full[1]!, offset: Number(full[2]) }
  const partial = /^\+CONTINUE(?: (\w{40}))?$/.exec(answer)
  if (partial && self.position) return { kind: 'partial', id: partial[1] }
  throw refusal('PSYNC', answer)
}

export function refusal(step: string, answer: string): SyncError {
  return new SyncError(`the primary answered ${step} with: ${answer.slice(0, 200)}`)
}
