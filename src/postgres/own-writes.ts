import { wait } from '../base/wait.js'
import { Changes } from './changes.js'
import type { Follower, FollowerDeps } from './follower.js'
import type { Writes } from './session.js'

/** Ends the entries of a transaction that the app is waiting for. It never rejects, since that has committed. */
export async function endOwnWrites(deps: FollowerDeps, follower: Follower, writes: Writes): Promise<void> {
  const { client, writer, db, source, tags, delayMs } = deps
  const allRowsOf = (tables: Iterable<string>) => tags.endedBy(Changes.allRowsOf(tables))
  const ending = writer.endTagsOrQueue(tags.endedBy(writes), () => allRowsOf(writes.keysByTable.keys()), {
    delayMs,
    waitMs: db.patienceMs,
  })
  if (!writes.isIncomplete) return ending

  const waitMs = db.patienceMs / 2
  const hasCaughtUp = await wait<boolean>(client.clock, waitMs, [], (resume) => {
    follower.catchUp().then(
      () => resume(true),
      () => resume(false),
    )
  })
  if (!hasCaughtUp) {
    // Anything may have changed, the triggers too.
    const everything = [...allRowsOf(source.tables.map(({ token }) => token)), ...follower.heartbeatKeys]
    await writer.endTagsOrQueue(everything, () => everything, { delayMs, waitMs })
  }
  await ending
}
