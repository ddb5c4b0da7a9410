import type { Arguments } from '../dispatch/arguments.js'
import type { FlagName } from '../dispatch/command.js'
import { defineServerCommand } from '../dispatch/server-command.js'
import type { Engine } from '../engine.js'
import { syntaxError } from '../errors.js'
import { map, OK, ReplyError, set } from '../resp/reply.js'
import type { Session } from '../session/session.js'
import { requireDisjoint } from './broadcasts.js'

const flags: FlagName[] = ['noscript', 'loading', 'stale']
const SWITCHES = ['bcast', 'optin', 'optout', 'noloop']

interface Request {
  readonly switches: Set<string>
  readonly prefixes: string[]
  redirect: number
}

function readRequest({ sessions }: Engine, args: Arguments): Request {
  const request: Request = { switches: new Set(), prefixes: [], redirect: 0 }
  while (!args.done) {
    const option = args.string().toLowerCase()
    if (SWITCHES.includes(option)) request.switches.add(option)
    else if (option === 'prefix') request.prefixes.push(args.string())
    else if (option !== 'redirect' || args.done) throw syntaxError()
    else if (request.redirect !== 0)
      throw new ReplyError('ERR A client can only redirect to a single other client')
    else if (!sessions.has((request.redirect = args.integer())))
      throw new ReplyError('ERR The client ID you want redirect to does not exist')
  }
  return request
}

const cannotSwitch = (what: string) =>
  new ReplyError(
    `ERR You can't switch ${what} before disabling tracking for this client, and then re-enabling it with a different mode.`,
  )

function turnOn({ tracking }: Engine, session: Session, { switches, prefixes, redirect }: Request): void {
  const [bcast, optin, optout] = SWITCHES.map((name) => switches.has(name))
  const tracker = tracking.of(session)
  const before = tracker?.options.mode
  if (!bcast && prefixes.length > 0)
    throw new ReplyError('ERR PREFIX option requires BCAST mode to be enabled')
  if (tracker && bcast !== (before === 'bcast')) throw cannotSwitch('BCAST mode on/off')
  if (bcast && (optin || optout)) throw new ReplyError('ERR OPTIN and OPTOUT are not compatible with BCAST')
  if (optin && optout) throw new ReplyError("ERR You can't specify both OPTIN mode and OPTOUT mode")
  if ((optin && before === 'optout') || (optout && before === 'optin'))
    throw cannotSwitch('OPTIN/OPTOUT mode')
  requireDisjoint([...(tracker?.prefixes ?? [])].sort(), prefixes)
  const mode = bcast ? 'bcast' : optin ? 'optin' : optout ? 'optout' : 'default'
  const options = { mode, redirect, noLoop: switches.has('noloop') } as const
  tracking.enable(session, options, bcast && prefixes.length === 0 ? [''] : prefixes)
}

export const tracking = defineServerCommand({
  name: 'client|tracking',
  arity: -3,
  flags,
  run({ engine, session }, args) {
    const choice = args.keyword()
    const request = readRequest(engine, args)
    if (choice === 'ON') turnOn(engine, session, request)
    else if (choice === 'OFF') engine.tracking.disable(session)
    else throw syntaxError()
    return OK
  },
})

export const caching = defineServerCommand({
  name: 'client|caching',
  arity: 3,
  flags,
  run({ engine, session }, args) {
    const tracker = engine.tracking.of(session)
    if (tracker === undefined) {
      throw new ReplyError(
        'ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled',
      )
    }
    const choice = args.keyword()
    if (choice !== 'YES' && choice !== 'NO') throw syntaxError()
    const mode = choice === 'YES' ? 'OPTIN' : 'OPTOUT'
    if (tracker.options.mode !== mode.toLowerCase())
      throw new ReplyError(
        `ERR CLIENT CACHING ${choice} is only valid when tracking is enabled in ${mode} mode.`,
      )
    tracker.hasOpted = true
    return OK
  },
})

export const getredir = defineServerCommand({
  name: 'client|getredir',
  arity: 2,
  flags,
  run: ({ engine, session }) => engine.tracking.of(session)?.options.redirect ?? -1,
})

export const trackinginfo = defineServerCommand({
  name: 'client|trackinginfo',
  arity: 2,
  flags,
  run({ engine, session }) {
    const tracker = engine.tracking.of(session)
    if (tracker === undefined) return map(['flags', set(['off']), 'redirect', -1, 'prefixes', []])
    const { mode, noLoop, redirect } = tracker.options
    const states = {
      on: true,
      [mode]: mode !== 'default',
      'caching-yes': tracker.hasOpted && mode === 'optin',
      'caching-no': tracker.hasOpted && mode === 'optout',
      noloop: noLoop,
      broken_redirect: tracker.isRedirectBroken,
    }
    const shown = Object.entries(states).flatMap(([name, isSet]) => (isSet ? [name] : []))
    return map(['flags', set(shown), 'redirect', redirect, 'prefixes', [...tracker.prefixes].sort()])
  },
})
