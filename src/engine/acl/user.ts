import type { Permissions } from './permissions.js'

/** What sessions log in as. It stays the same while its permissions are replaced. */
export class User {
  /** Whether its requests need no check. */
  isUnrestricted = false
  private current!: Permissions

  constructor(
    readonly name: string,
    permissions: Permissions,
  ) {
    this.permissions = permissions
  }

  get permissions(): Permissions {
    return this.current
  }

  set permissions(permissions: Permissions) {
    this.current = permissions
    this.isUnrestricted = permissions.selectors.some((selector) => selector.allowsAll)
  }
}
