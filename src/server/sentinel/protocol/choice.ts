import type { DataNode } from './data-node.js'
import type { Group } from './group.js'

/** A replica that lost its primary more than so many `down-after` periods before the sentinel did is too far behind. */
const LONGEST_ABSENCE = 10
const RECENT_MS = 5000

/** The replica to promote: by lowest priority, then most data, then lowest run id. */
export function bestReplica(group: Group): DataNode | undefined {
  return group.replicas.filter((replica) => isFit(group, replica)).sort(compare)[0]
}

function isFit({ now, primary, options, timings }: Group, replica: DataNode): boolean {
  const { report } = replica
  if (report === undefined || report.priority === 0 || replica.isDown || !replica.isReachable) return false
  const recently = Math.max(RECENT_MS, 5 * timings['ping-period'])
  const primaryLostMs = now - Math.min(primary.downSince ?? now, primary.availableAt)
  return (
    now - replica.availableAt <= recently &&
    replica.reportAge <= (primary.isDown ? recently : 3 * timings['info-period']) &&
    report.linkDownMs <= primaryLostMs + LONGEST_ABSENCE * options.downAfterMs
  )
}

function compare(first: DataNode, second: DataNode): number {
  const [a, b] = [first.report!, second.report!]
  // One that has never synced may be empty, and the others would copy it. No priority is worth that.
  const bySync = Number(a.linkDownMs < 0) - Number(b.linkDownMs < 0)
  return bySync || a.priority - b.priority || b.offset - a.offset || (a.runId < b.runId ? -1 : 1)
}
