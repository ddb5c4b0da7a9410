import { eachOf, flag, ignored, integer, list, text, tuple, variants } from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import acquireLua from './lua/acquire.lua'
import forceReleaseLua from './lua/force-release.lua'
import giveBackLua from './lua/give-back.lua'
import inspectLua from './lua/inspect.lua'
import releaseLua from './lua/release.lua'
import renewLua from './lua/renew.lua'

const contended = variants({
  granted: [integer, flag],
  busy: [integer, flag, integer, text, flag],
  recovering: [integer],
  upgrade: [],
  due: [list(text)],
})

export type AcquireReply = ReturnType<typeof contended>

const acquired = eachOf((item): AcquireReply =>
  Array.isArray(item) ? contended(item) : ['granted', integer(item), false],
)

export const ACQUIRE = defineScript(acquireLua, acquired)
/** For a request that Redis has answered before: a waiter's sign of life, or its taking of an offer, cannot wait. */
export const ACQUIRE_AGAIN = defineScript(acquireLua, acquired, { isUrgent: true })
export const RENEW = defineScript(renewLua, list(flag), { isUrgent: true })
export const RELEASE = defineScript(releaseLua, eachOf(flag))
export const GIVE_BACK = defineScript(giveBackLua, ignored, { isUrgent: true })
export const FORCE_RELEASE = defineScript(forceReleaseLua, flag)
export const INSPECT = defineScript(inspectLua, tuple(text, integer, integer, list(text)))
