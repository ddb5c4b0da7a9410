import { resolve } from 'node:path'
import { defineServerCommand } from '../../engine/dispatch/server-command.js'
import { OK, ReplyError } from '../../engine/resp/reply.js'
import type { Session } from '../../engine/session/session.js'
import { requirepass } from '../../engine/settings/general.js'
import { configError, type Directive, messageOf, toBytes, toText } from '../config/directive.js'
import { type Edit, NO_EDIT } from '../config/rewrite.js'
import type { ServiceHost } from '../service.js'
import { aclFile, dir, protectedMode } from '../settings.js'
import { readAclFile, writeAclFile } from './acl-file.js'
import { readUsers } from './definitions.js'
import { editUsers } from './rewrite.js'

const NO_FILE =
  'ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration.'

/** Where a server's users are kept: in `user` directives, or in the `aclfile`. */
export class Users {
  private readonly path: string | undefined

  constructor(private readonly server: ServiceHost) {
    const { engine, settings } = server
    const name = toText(settings.get(aclFile))
    this.path = name === '' ? undefined : resolve(settings.get(dir), name)
    engine.acl.trusts = ({ transport }) => transport.isLocal || !settings.get(protectedMode)
    this.define(
      'load',
      (path, caller) => this.load(readAclFile(path), caller),
      (reason) =>
        `ERR ${reason}. WARNING: ACL errors detected, no change to the previously active ACL rules was performed`,
    )
    this.define(
      'save',
      (path) => writeAclFile(path, engine),
      (reason) => `ERR There was an error trying to save the ACLs: ${reason}`,
    )
  }

  /** To be called once every service has added its commands, which rules may name. */
  start(): void {
    const { directives } = this.server
    const inline = directives.find(({ name }) => name === 'user')
    if (this.path !== undefined && inline !== undefined)
      throw configError(inline.origin, 'users are defined either here or in the aclfile, not in both')
    this.load(this.path === undefined ? directives : readAclFile(this.path))
  }

  edit(file: string): Edit {
    const { directives, engine } = this.server
    const flags = directives.filter(({ origin }) => origin.startsWith('--'))
    return this.path === undefined ? editUsers(file, engine, flags) : NO_EDIT
  }

  private load(directives: readonly Directive[], caller?: Session): void {
    const { engine, log, settings } = this.server
    const users = [...readUsers(engine, directives)]
    engine.acl.load(new Map(users.map(([name, { permissions }]) => [name, permissions])), caller)
    if (settings.get(requirepass) !== '' && !engine.acl.needsPassword)
      log('warning', 'Clients need no password: the default user has nopass, which overrides requirepass')
  }

  private define(
    name: string,
    act: (path: string, caller: Session) => void,
    failure: (reason: string) => string,
  ): void {
    const command = defineServerCommand({
      name: `acl|${name}`,
      arity: 2,
      flags: ['admin', 'noscript', 'loading', 'stale'],
      run: ({ session }) => {
        if (this.path === undefined) throw new ReplyError(NO_FILE)
        try {
          act(this.path, session)
        } catch (error) {
          throw new ReplyError(failure(toBytes(messageOf(error))))
        }
        return OK
      },
    })
    this.server.engine.commands.add('server', [command])
  }
}
