import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import type { Structure, StructureType } from '../../keyspace/value.js'
import { measures, removes } from './key-roles.js'

/** LLEN and its kin. */
export const defineSize = (name: string, type: StructureType<Structure & { readonly size: number }>) =>
  defineCommand({
    name,
    arity: 2,
    flags: ['readonly', 'fast'],
    keys: measures(firstKey),
    run: ({ db }, args) => db.read(args.key(), type)?.size ?? 0,
  })

/** HDEL, SREM and ZREM. */
export const defineDeletion = (
  name: string,
  type: StructureType<Structure & { delete(item: string): boolean }>,
) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['write', 'fast'],
    keys: removes(firstKey),
    run: ({ db }, args) =>
      db.update(args.key(), type, (collection, changed) => {
        let deleted = 0
        while (!args.done) if (collection.delete(args.string())) deleted++
        if (deleted > 0) changed(name, deleted)
        return deleted
      }) ?? 0,
  })
