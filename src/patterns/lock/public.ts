// The types that `holdfast` exports for this pattern.
export type {
  ExclusiveLock,
  Hold,
  Leader,
  LeadOptions,
  Lock,
  LockContext,
  LockHolder,
  LockOptions,
  LockState,
  LockWork,
} from './types.js'
export type { Redlock, RedlockOptions } from '../redlock/index.js'
