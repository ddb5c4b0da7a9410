import { SilenceWatch } from '../../../src/client/connection/silence-watch.js'
import { Messages } from '../../../src/client/messages.js'
import { override, testVariants } from './variants.js'

testVariants([
  {
    checker: 'everyCallSettles',
    fault: 'commands with no deadline',
    pattern: 'limiter',
    firstSeed: 32,
    apply: () => override(SilenceWatch, 'restart', () => {}),
  },
  {
    checker: 'nothingLeftBehind',
    fault: 'a close that forgets a connection',
    pattern: 'lock',
    firstSeed: 1,
    apply: () => override(Messages, 'close', () => {}),
  },
])
