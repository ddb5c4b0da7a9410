import type { Command } from '../dispatch/command-table.js'
import type { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import { ReplyError } from '../resp/reply.js'
import { SUBSCRIPTION_KINDS } from '../session/pubsub.js'
import type { Session } from '../session/session.js'
import { requirepass } from '../settings/general.js'
import { AclLog } from './log.js'
import { Permissions } from './permissions.js'
import type { Denial } from './selector.js'
import { User } from './user.js'

export const DEFAULT_USER = 'default'

const NOPERM = 'NOPERM this user has no permissions to'
const CHANGED =
  'NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This command is no longer allowed for the following reason: no permission to'
const IN_SCRIPT = "ERR The user executing the script can't"

type Stage = 'request' | 'exec' | 'script'

const REFUSALS: Record<Stage, Record<Denial['reason'], (command: string) => string>> = {
  request: {
    command: (name) => `${NOPERM} run the '${name}' command`,
    key: () => `${NOPERM} access one of the keys used as arguments`,
    channel: () => `${NOPERM} access one of the channels used as arguments`,
  },
  exec: {
    command: () => `${CHANGED} execute the command or subcommand`,
    key: () => `${CHANGED} touch the specified keys`,
    channel: () => `${CHANGED} access one of the channels used as arguments`,
  },
  script: {
    command: () => `${IN_SCRIPT} run this command or subcommand`,
    key: () => `${IN_SCRIPT} access at least one of the keys mentioned in the command arguments`,
    channel: () => `${IN_SCRIPT} publish to the channel mentioned in the command`,
  },
}

const passwordRules = (password: string) => (password === '' ? ['nopass'] : ['resetpass', `>${password}`])
const EVERYTHING = ['on', '~*', '&*', '+@all']

const USER_BYTES = 512
const bytesOf = (name: string, { bytes }: Permissions) => USER_BYTES + name.length + bytes

/** The users, and the checks of who may log in and what they may run. */
export class Acl {
  readonly defaultUser: User
  /** For the primary's commands and the log's. It is in no list, and nobody can log in as it. */
  readonly superuser: User
  readonly log: AclLog
  /** Whether a new connection must log in. */
  needsPassword = false
  /** Whether a client may log in as a user who has no password. */
  trusts: (session: Session) => boolean = () => true
  private readonly byName = new Map<string, User>()
  /** What each user counts for in the engine's shared memory. */
  private readonly charges = new Map<string, number>()

  constructor(private readonly engine: Engine) {
    this.log = new AclLog(engine)
    this.superuser = new User('(superuser)', new Permissions(engine).with(EVERYTHING))
    this.defaultUser = new User(DEFAULT_USER, this.implicitDefault())
    this.byName.set(DEFAULT_USER, this.defaultUser)
    engine.settings.follow(requirepass, (password) =>
      this.assign(this.defaultUser, this.defaultUser.permissions.with(passwordRules(password))),
    )
  }

  /** In the order of their names. */
  get users(): User[] {
    return [...this.byName.keys()].sort().map((name) => this.byName.get(name)!)
  }

  find(name: string): User | undefined {
    return this.byName.get(name)
  }

  /** What the default user may do where no rule names it: everything, with `requirepass` as its password. */
  implicitDefault(): Permissions {
    return this.superuser.permissions.with(passwordRules(this.engine.settings.get(requirepass)))
  }

  /** Throws `OOM` unless the user fits with these permissions. Users from a file are counted, but never refused. */
  requireRoom(name: string, permissions: Permissions): void {
    const growth = bytesOf(name, permissions) - (this.charges.get(name) ?? 0)
    if (growth > 0) this.engine.memory.shared.require(growth)
  }

  /** Adds a user or changes one. Its subscribers who lose a channel are disconnected, `caller` after its reply. */
  set(name: string, permissions: Permissions, caller?: Session): void {
    const user = this.find(name) ?? new User(name, permissions)
    this.byName.set(name, user)
    this.assign(user, permissions)
    this.charge(name, bytesOf(name, permissions))
    const { pubsub } = this.engine
    const hasLostChannel = (session: Session) =>
      SUBSCRIPTION_KINDS.some((kind) =>
        [...(pubsub[kind].bySession.get(session) ?? [])].some(
          (each) => !permissions.allowsChannel(kind, each),
        ),
      )
    this.disconnect((session) => session.user === user && hasLostChannel(session), caller)
  }

  /** Gives whether there was such a user. It must not be the default one. */
  delete(name: string, caller?: Session): boolean {
    const user = this.find(name)
    if (user === undefined) return false
    this.byName.delete(name)
    this.charge(name, 0)
    // The caller may be this user, with more commands to come in its transaction.
    user.permissions = new Permissions(this.engine)
    this.disconnect((session) => session.user === user, caller)
    return true
  }

  /** Replaces all users. As in Redis 7.0, only the default user's connections stay. */
  load(users: ReadonlyMap<string, Permissions>, caller?: Session): void {
    for (const { name } of this.users) if (name !== DEFAULT_USER) this.delete(name, caller)
    if (!users.has(DEFAULT_USER)) this.set(DEFAULT_USER, this.implicitDefault(), caller)
    for (const [name, permissions] of users) this.set(name, permissions, caller)
  }

  /** Throws `WRONGPASS`. `command` is the name by which the client asked. */
  logIn({ session, canBlock }: ServerContext, command: string, username: string, password: string): void {
    const user = this.find(username)
    if (
      !user?.permissions.accepts(password) ||
      (user.permissions.takesAnyPassword && !this.trusts(session))
    ) {
      this.log.add(session, {
        reason: 'auth',
        context: canBlock ? 'toplevel' : 'multi',
        object: command,
        username,
      })
      throw new ReplyError('WRONGPASS invalid username-password pair or user is disabled.')
    }
    session.user = user
    session.hasAuthenticated = true
  }

  /** Logs and gives the refusal, if the session's user may not make this call. */
  check(session: Session, command: Command, argv: readonly string[], stage: Stage): ReplyError | undefined {
    const { user } = session
    const denial = user.isUnrestricted ? undefined : user.permissions.check(command, argv)
    if (denial === undefined) return undefined
    const { reason, position } = denial
    const isQueued = stage === 'exec' || session.transaction !== undefined
    this.log.add(session, {
      reason,
      context: stage === 'script' ? 'lua' : isQueued ? 'multi' : 'toplevel',
      object: reason === 'command' ? command.name : argv[position]!,
      username: user.name,
    })
    return new ReplyError(REFUSALS[stage][reason](command.name))
  }

  private assign(user: User, permissions: Permissions): void {
    user.permissions = permissions
    const { isEnabled, takesAnyPassword } = this.defaultUser.permissions
    this.needsPassword = !(isEnabled && takesAnyPassword)
  }

  private charge(name: string, bytes: number): void {
    this.engine.memory.shared.bytes += bytes - (this.charges.get(name) ?? 0)
    if (bytes > 0) this.charges.set(name, bytes)
    else this.charges.delete(name)
  }

  private disconnect(mustLeave: (session: Session) => boolean, caller: Session | undefined): void {
    for (const session of [...this.engine.sessions.values()].filter(mustLeave)) {
      if (session === caller) session.end()
      else session.close()
    }
  }
}
