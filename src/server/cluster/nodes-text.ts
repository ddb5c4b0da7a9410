import { SLOT_COUNT } from '../../base/key-slot.js'
import { NODE_ID } from './bus/codec.js'
import type { Member } from './protocol/member.js'
import { slotsIn } from './protocol/slot-map.js'
import { View } from './protocol/view.js'

/** The columns of a node's line that only a running node has. Times are since the Unix epoch, or 0. */
export interface Traffic {
  readonly pingSent: number
  readonly pongReceived: number
  readonly isConnected: boolean
}

const HEALTH_FLAGS = { ok: [], suspected: ['fail?'], failed: ['fail'] }

/** A line of CLUSTER NODES, without its line break. */
export function describeMember(
  view: View,
  member: Member,
  traffic: Traffic,
  epoch = view.leaderOf(member).epoch,
): string {
  const isMyself = member === view.myself
  const flags = [
    ...(isMyself ? ['myself'] : []),
    member.isPrimary ? 'master' : 'slave',
    ...HEALTH_FLAGS[member.health],
    ...(member.refusesFailover ? ['nofailover'] : []),
  ]
  const moves = (arrow: string, slots: Map<number, Member>) =>
    isMyself ? [...slots].sort(([a], [b]) => a - b).map(([slot, { id }]) => `[${slot}${arrow}${id}]`) : []
  return [
    member.id,
    `${member.host}:${member.port}@${member.busPort}${member.hostname && `,${member.hostname}`}`,
    flags.join(),
    member.primaryId ?? '-',
    traffic.pingSent,
    traffic.pongReceived,
    epoch,
    isMyself || traffic.isConnected ? 'connected' : 'disconnected',
    ...view.slots.ownedBy(member).map(([first, last]) => (first === last ? first : `${first}-${last}`)),
    ...moves('->-', view.migrating),
    ...moves('-<-', view.importing),
  ].join(' ')
}

/** The state file, in the format of Redis's nodes.conf. A replica's line has its own epoch, not its primary's. */
export function formatView(view: View): string {
  const idle = { pingSent: 0, pongReceived: 0, isConnected: false }
  const lines = [...view.members.values()].map((member) => describeMember(view, member, idle, member.epoch))
  return [...lines, `vars currentEpoch ${view.currentEpoch} lastVoteEpoch ${view.lastVoteEpoch}`, ''].join(
    '\n',
  )
}

const LINE =
  /^([\da-f]{40}) (\S*):(\d{1,5})@(\d{1,5})(?:,([^\s,]*)\S*)? (\S+) (\S+) \d+ \d+ (\d{1,15}) \w+(?: (.*))?$/
const VARS = /^vars currentEpoch (\d{1,15}) lastVoteEpoch (\d{1,15})$/
const SLOTS = /^(?:(\d+)(?:-(\d+))?|\[(\d+)-([<>])-([\da-f]{40})\])$/

/** Reads the state file. Throws an error that says what is wrong with it. */
export function parseView(text: string): View {
  const lines = text.split('\n').map((line) => line.trim())
  const myId = lines.map((line) => LINE.exec(line)).find((fields) => fields?.[6]!.includes('myself'))?.[1]
  if (myId === undefined) throw new Error('no line is flagged "myself"')
  // It is the last line, so a file that was cut short lacks it.
  const vars = lines.map((line) => VARS.exec(line)).find(Boolean)
  if (!vars) throw new Error('the "vars" line is missing')

  const view = new View(myId)
  view.currentEpoch = Number(vars[1])
  view.lastVoteEpoch = Number(vars[2])
  for (const [index, line] of lines.entries()) {
    if (line !== '' && !VARS.test(line) && !readLine(view, line))
      throw new Error(`line ${index + 1} is damaged`)
  }
  return view
}

function readLine(view: View, line: string): boolean {
  const [, id, host = '', port, busPort, hostname = '', flagText = '', primaryId = '', epoch, slots] =
    LINE.exec(line) ?? []
  if (id === undefined || !(primaryId === '-' || NODE_ID.test(primaryId))) return false
  if (Math.max(Number(port), Number(busPort)) > 65_535) return false
  const memberOf = (each: string) => view.members.get(each) ?? view.add(each)
  const flags = flagText.split(',')
  const member = memberOf(id)
  view.edit(member, {
    host,
    port: Number(port),
    busPort: Number(busPort),
    hostname,
    primaryId: primaryId === '-' ? undefined : primaryId,
    epoch: Number(epoch),
    health: flags.includes('fail') ? 'failed' : 'ok',
    refusesFailover: flags.includes('nofailover'),
  })
  view.seeEpoch(member.epoch)
  for (const word of slots?.split(' ') ?? []) {
    const [, first, last = first, moving, arrow, otherId] = SLOTS.exec(word) ?? []
    if (!(Number(moving ?? last) < SLOT_COUNT) || Number(first) > Number(last)) return false
    if (otherId) (arrow === '>' ? view.migrating : view.importing).set(Number(moving), memberOf(otherId))
    else for (const slot of slotsIn([[Number(first), Number(last)]])) view.slots.assign(slot, member)
  }
  return true
}
