import { SnapshotEncoder } from '../engine/rdb/snapshot-encoder.js'
import { type LoadOptions, SnapshotLoader } from '../engine/rdb/snapshot-loader.js'
import type { Server } from '../server/server.js'

/** A server's keys and functions, as the chunks of an RDB file. */
export function snapshotOf({ engine }: Server): Buffer[] {
  const encoder = new SnapshotEncoder(engine)
  const chunks = []
  for (let chunk = encoder.read(); chunk; chunk = encoder.read()) chunks.push(chunk)
  return chunks
}

/** Replaces all that the server holds. No chunks stand for no data. */
export function load(snapshot: readonly Buffer[], { engine }: Server, options?: LoadOptions): void {
  if (snapshot.length === 0) return engine.keyspace.stage().commit()
  const loader = new SnapshotLoader(engine, options)
  for (const chunk of snapshot) loader.push(chunk)
  loader.commit()
}
