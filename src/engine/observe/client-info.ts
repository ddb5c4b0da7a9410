import { encodeCommand } from '../resp/encoder.js'
import type { Session } from '../session/session.js'

function flagsOf(session: Session): string {
  const tracker = session.context.engine.tracking.of(session)
  const letters = {
    O: session.isMonitor,
    S: session.role === 'replica',
    M: session.role === 'primary',
    P: session.isSubscriber,
    x: session.transaction !== undefined,
    b: session.isWaiting || session.isPostponed,
    t: tracker !== undefined,
    R: tracker?.isRedirectBroken,
    B: tracker?.options.mode === 'bcast',
    d: session.watch.isTouched,
    r: session.readOnly,
    e: session.noEvict,
  }
  return Object.entries(letters).reduce((all, [letter, isSet]) => (isSet ? all + letter : all), '') || 'N'
}

/** Redis's fields in Redis's order, for programs that read them. Those of buffers that do not exist here are 0. */
export function describeClient(session: Session, running: readonly string[] = []): string {
  const { context, output, transaction, transport } = session
  const pendingInputBytes =
    session.pendingInputBytes + (running.length > 0 ? encodeCommand(running).length : 0)
  const { now, pubsub, tracking } = context.engine
  const secondsSince = (time: number) => Math.max(0, Math.floor((now - time) / 1000))
  const queuedBytes = transaction?.bytes ?? 0
  output.refresh()
  const fields = {
    id: session.id,
    addr: transport.address,
    laddr: transport.localAddress,
    fd: session.id,
    name: session.name,
    age: secondsSince(session.createdAt),
    idle: secondsSince(session.activeAt),
    flags: flagsOf(session),
    db: context.db.index,
    sub: pubsub.channel.countOf(session),
    psub: pubsub.pattern.countOf(session),
    ssub: pubsub.shard.countOf(session),
    multi: transaction?.queued.length ?? -1,
    qbuf: pendingInputBytes,
    'qbuf-free': 0,
    'argv-mem': running.join('').length,
    'multi-mem': queuedBytes,
    rbs: 0,
    rbp: 0,
    obl: 0,
    oll: 0,
    omem: output.backlog,
    'tot-mem': pendingInputBytes + queuedBytes + output.backlog,
    events: output.backlog > 0 ? 'rw' : 'r',
    cmd: session.lastCommand?.name ?? 'NULL',
    user: session.user.name,
    redir: tracking.of(session)?.options.redirect ?? -1,
    resp: context.protocol,
    // Redis 7.0 lacks these two, so only a client that knows of them gets them.
    ...session.library,
  }
  return Object.entries(fields)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ')
}
