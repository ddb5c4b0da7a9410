// What the engine takes from later versions than Redis 7.0. The comparisons with 7.0 leave out just this, and those in
// `test/compat/later` compare it with Redis 8.0.

// prettier-ignore
export const ADDED_COMMANDS = ['waitaof', 
  'hexpire', 'hexpireat', 'hexpiretime', 'hpersist', 'hpexpire', 'hpexpireat', 'hpexpiretime', 'hpttl', 'httl',
  'client|setinfo',
]

/** These take WITHSCORE. */
export const EXTENDED_COMMANDS = ['zrank', 'zrevrank']

/** Whether a request has an argument in a place where 7.0 takes none and the engine does. */
export const usesLaterSyntax = (args: string[]) =>
  EXTENDED_COMMANDS.includes(args[0].toLowerCase()) && args.length === 4
