import type { FlagName } from '../dispatch/command.js'
import { defineServerCommand } from '../dispatch/server-command.js'
import { allKeys, flagged } from '../dispatch/keys.js'
import { NULL_ARRAY, OK, ReplyError } from '../resp/reply.js'
import { Transaction } from '../session/transaction.js'

const flags: FlagName[] = ['noscript', 'loading', 'stale', 'fast', 'allow_busy']

export const multi = defineServerCommand({
  name: 'multi',
  arity: 1,
  flags,
  run({ session }) {
    if (session.transaction !== undefined) throw new ReplyError('ERR MULTI calls can not be nested')
    session.transaction = new Transaction(session.account)
    return OK
  },
})

export const exec = defineServerCommand({
  name: 'exec',
  arity: 1,
  flags: ['noscript', 'loading', 'stale', 'skip_slowlog'],
  run(context) {
    const { session, canBlock } = context
    const { transaction } = session
    if (transaction === undefined) throw new ReplyError('ERR EXEC without MULTI')
    const { isBroken } = session.watch
    session.endTransaction()
    if (transaction.isDoomed)
      throw new ReplyError('EXECABORT Transaction discarded because of previous errors.')
    if (isBroken) return NULL_ARRAY

    context.canBlock = false
    const replies = transaction.run(context)
    context.canBlock = canBlock
    return replies
  },
})

export const discard = defineServerCommand({
  name: 'discard',
  arity: 1,
  flags,
  run({ session }) {
    if (session.transaction === undefined) throw new ReplyError('ERR DISCARD without MULTI')
    session.endTransaction()
    return OK
  },
})

export const watch = defineServerCommand({
  name: 'watch',
  arity: -2,
  flags,
  keys: flagged(allKeys, 'RO'),
  run({ db, session }, args) {
    if (session.transaction !== undefined) throw new ReplyError('ERR WATCH inside MULTI is not allowed')
    session.watch.add(db, args.rest())
    return OK
  },
})

export const unwatch = defineServerCommand({
  name: 'unwatch',
  arity: 1,
  flags,
  run({ session }) {
    session.watch.clear()
    return OK
  },
})
