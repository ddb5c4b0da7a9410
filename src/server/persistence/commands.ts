import { defineServerCommand } from '../../engine/dispatch/server-command.js'
import type { ServerContext } from '../../engine/dispatch/server-context.js'
import type { Engine } from '../../engine/engine.js'
import { syntaxError } from '../../engine/errors.js'
import { SnapshotEncoder } from '../../engine/rdb/snapshot-encoder.js'
import { SnapshotLoader } from '../../engine/rdb/snapshot-loader.js'
import { OK, ReplyError, status, type Reply } from '../../engine/resp/reply.js'
import { messageOf, toBytes } from '../config/directive.js'
import type { Store } from './store.js'

export const NO_FOLDER = 'this engine keeps no files, as it was given no dir'

/** Adds the commands that save and load. `store` is missing in an engine without a folder. */
export function addCommands(engine: Engine, store: Store | undefined): void {
  const startedAt = engine.clock.now()
  const requireStore = () => {
    if (store) return store
    throw new ReplyError(`ERR ${NO_FOLDER}`)
  }
  const idleSaver = () => {
    const { saver } = requireStore()
    if (saver.isBusy) throw new ReplyError('ERR Background save already in progress')
    return saver
  }

  engine.commands.add('server', [
    defineServerCommand({
      name: 'save',
      arity: 1,
      flags: ['admin', 'noscript', 'no_async_loading', 'no_multi'],
      run: (context) => replyWhenDone(context, idleSaver().save()),
    }),
    defineServerCommand({
      name: 'bgsave',
      arity: -1,
      flags: ['admin', 'noscript', 'no_async_loading'],
      run({ canBlock }, args) {
        args.accept('SCHEDULE')
        args.end()
        const saver = idleSaver()
        // A snapshot taken within a transaction would hold half of it.
        if (canBlock) saver.saveInBackground()
        else saver.saveAfterThisCommand()
        return status(`Background saving ${canBlock ? 'started' : 'scheduled'}`)
      },
    }),
    defineServerCommand({
      name: 'bgrewriteaof',
      arity: 1,
      flags: ['admin', 'noscript', 'no_async_loading'],
      run({ canBlock }) {
        const { journal } = requireStore()
        if (journal.rewrites.isRunning) {
          throw new ReplyError('ERR Background append only file rewriting already in progress')
        }
        journal.rewriteInBackground()
        return status(`Background append only file rewriting ${canBlock ? 'started' : 'scheduled'}`)
      },
    }),
    defineServerCommand({
      name: 'lastsave',
      arity: 1,
      flags: ['loading', 'stale', 'fast'],
      categories: ['admin', 'dangerous'],
      tips: ['nondeterministic_output'],
      run: () => Math.floor((store?.saver.lastSavedAt ?? startedAt) / 1000),
    }),
  ])

  const requireOwnTurn = ({ canBlock }: ServerContext) => {
    if (!canBlock) throw new ReplyError('ERR Command not allowed inside a transaction')
    if (store?.isLoading) throw new ReplyError('LOADING Redis is loading the dataset in memory')
  }
  engine.debugCommands.set('reload', (context, args) => {
    const fromFile = args.accept('NOSAVE')
    if (!args.done) throw new ReplyError('ERR DEBUG RELOAD only supports the NOSAVE option.')
    requireOwnTurn(context)
    if (fromFile) return replyWhenDone(context, requireStore().reloadDump())
    passThroughRdb(engine)
    return store ? replyWhenDone(context, store.saver.save()) : OK
  })
  engine.debugCommands.set('loadaof', (context, args) => {
    if (!args.done) throw syntaxError()
    requireOwnTurn(context)
    return replyWhenDone(context, requireStore().reloadLog())
  })
}

/** In one step and not by way of the file, so that no other client's write can fall between the save and the load. */
function passThroughRdb(engine: Engine): void {
  const snapshot = new SnapshotEncoder(engine)
  const loader = new SnapshotLoader(engine)
  try {
    for (let slice = snapshot.read(); slice; slice = snapshot.read()) loader.push(slice)
    loader.commit()
  } catch (error) {
    throw new ReplyError(`ERR Error trying to load the RDB dump: ${messageOf(error)}`)
  } finally {
    snapshot.cancel()
  }
}

/** Only the caller waits: other clients are served meanwhile. */
function replyWhenDone({ session, suspend }: ServerContext, work: Promise<void>): Reply {
  let isWaiting = true
  const resume = (reply: Reply) => isWaiting && session.resume(reply)
  work.then(
    () => resume(OK),
    (error) => resume(new ReplyError(`ERR ${toBytes(messageOf(error))}`)),
  )
  return suspend({ timeoutReply: () => OK, cleanup: () => (isWaiting = false) })
}
