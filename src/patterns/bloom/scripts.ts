import { flag, ignored, integer, list, nullable, text, tuple, variants } from '../../client/replies.js'
import { defineCommand, defineScript } from '../../client/script.js'
import addLua from './lua/add.lua'
import beginDraftLua from './lua/begin-draft.lua'
import describeLua from './lua/describe.lua'
import discardDraftLua from './lua/discard-draft.lua'
import fillDraftLua from './lua/fill-draft.lua'
import findLua from './lua/find.lua'
import finishDraftLua from './lua/finish-draft.lua'
import journalIdsLua from './lua/journal-ids.lua'
import renewDraftLua from './lua/renew-draft.lua'
import restoreLua from './lua/restore.lua'
import stopGuardingLua from './lua/stop-guarding.lua'

const build = nullable(text)
const layers = list(tuple(integer, integer, integer))
const READ = { isRepeatable: true }

export const addItems = defineScript(addLua, tuple(flag, text, list(flag)))
export const findItems = defineScript(findLua, tuple(build, list(flag)), READ)
export const describeFilter = defineScript(
  describeLua,
  nullable(tuple(build, integer, integer, text, layers)),
  READ,
)
export const deleteFilter = defineCommand('unlink', ignored)
export const stopGuarding = defineScript(stopGuardingLua, build)

export const readJournalIds = defineScript(journalIdsLua, list(text), { ...READ, takesManyKeys: true })
export const restoreItems = defineScript(restoreLua, text)

export const beginDraft = defineScript(
  beginDraftLua,
  variants({ gap: [integer], begun: [integer, integer, build] }),
)
export const renewDraft = defineScript(renewDraftLua, flag, { isUrgent: true })
export const fillDraft = defineScript(fillDraftLua, variants({ filled: [integer], lost: [] }))
export const finishDraft = defineScript(
  finishDraftLua,
  variants({ more: [integer, integer], done: [], lost: [] }),
)
export const discardDraft = defineScript(discardDraftLua, ignored)
