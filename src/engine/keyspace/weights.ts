import { stringBytes } from './value.js'

/** What V8 takes, beside the name, to find a client by a key or a channel and the other way round. */
const REGISTRATION_BYTES = 320

/** The cost of watching a key, waiting for one or subscribing to a channel. */
export const registrationBytes = (name: string) => REGISTRATION_BYTES + stringBytes(name)

export const sumOf = (names: readonly string[], bytesOf: (name: string) => number) =>
  names.reduce((sum, name) => sum + bytesOf(name), 0)
