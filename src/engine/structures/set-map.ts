/** Sets by key, each in the order of addition. A key with no members takes no room. */
export class SetMap<K, V> extends Map<K, Set<V>> {
  add(key: K, member: V): void {
    const members = this.get(key)
    if (members === undefined) this.set(key, new Set([member]))
    else members.add(member)
  }

  remove(key: K, member: V): void {
    const members = this.get(key)
    if (members?.delete(member) && members.size === 0) this.delete(key)
  }
}
