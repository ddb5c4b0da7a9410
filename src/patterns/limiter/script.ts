import { integer, list } from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import applyLua from './lua/apply.lua'

export const applyOperations = defineScript(applyLua, list(integer), { takesManyKeys: true, isUrgent: true })

/** Replied in place of an operation's readings. */
export const FOREIGN = -1
export const OFF_CALENDAR = -2

/** The tickets of a wait that was refused. Any other is the serial number of its charge, which may be as low as 1. */
export const NO_TICKET = 0
export const CLAIM_TICKET = -1
