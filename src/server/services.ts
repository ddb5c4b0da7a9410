import { cluster } from './cluster/index.js'
import { migration } from './cluster/migration/index.js'
import { persistence } from './persistence/index.js'
import { replication } from './replication/index.js'
import type { Service } from './service.js'

/** What a data server runs around its engine, in the order of starting. */
export const dataServices: readonly Service[] = [persistence, replication, migration, cluster]
