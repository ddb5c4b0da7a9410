import type { KeySpec } from '../../dispatch/keys.js'
import { flagged } from '../../dispatch/keys.js'

// What a command does with a key, in the flags that COMMAND INFO and COMMAND GETKEYSANDFLAGS report.

export const measures = (keys: KeySpec) => flagged(keys, 'RO')
export const reads = (keys: KeySpec) => flagged(keys, 'RO', 'access')
export const inserts = (keys: KeySpec) => flagged(keys, 'RW', 'insert')
export const updates = (keys: KeySpec) => flagged(keys, 'RW', 'update')
export const removes = (keys: KeySpec) => flagged(keys, 'RW', 'delete')
export const pops = (keys: KeySpec) => flagged(keys, 'RW', 'access', 'delete')
export const overwrites = (keys: KeySpec) => flagged(keys, 'OW', 'update')
