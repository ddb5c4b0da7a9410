export const PUSH_EVENT = { LEFT: 'lpush', RIGHT: 'rpush' } as const
export const POP_EVENT = { LEFT: 'lpop', RIGHT: 'rpop' } as const
