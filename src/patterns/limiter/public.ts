// The types that `holdfast` exports for this pattern.
export type { Decision, RuleStatus } from './decision.js'
export type { Algorithm, Rule } from './rule.js'
export type {
  Limiter,
  LimiterFactory,
  LimiterKey,
  LimiterOptions,
  RefundOptions,
  TakeOptions,
  WaitOptions,
} from './types.js'
