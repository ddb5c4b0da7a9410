import { defineHelp } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { verbatim } from '../../resp/reply.js'
import { REDIS_VERSION } from '../../version.js'

// What tools ask to find out which server they talk to.

export const lolwut = defineServerCommand({
  name: 'lolwut',
  arity: -1,
  flags: ['readonly', 'fast'],
  run(_, args) {
    if (args.remaining > 1 && args.accept('VERSION')) args.integer()
    return verbatim(`Redis ver. ${REDIS_VERSION}\n`)
  },
})

export const moduleList = defineServerCommand({
  name: 'module|list',
  arity: 2,
  flags: ['admin', 'noscript'],
  tips: ['nondeterministic_output_order'],
  run: () => [],
})

export const moduleHelp = defineHelp('module', [
  'LIST',
  '    Holdfast does not support modules, so there are none to list.',
])
