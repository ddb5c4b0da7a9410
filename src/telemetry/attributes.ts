import type { Attributes } from '@opentelemetry/api'
import { HoldfastError } from '../base/errors.js'

const ADDRESS = /^\[?(.+?)\]?:(\d+)$/

export const ofDefined = (name: string | undefined): Attributes =>
  name === undefined ? {} : { 'holdfast.cache.name': name }

/** Its code or its class. The message is left out: it may quote a row. */
export function ofError(error: unknown): Attributes {
  if (error instanceof HoldfastError) return { 'error.type': error.code }
  return { 'error.type': (error instanceof Error && error.constructor.name) || '_OTHER' }
}

export function ofServer(server: string): Attributes {
  const [, address, port] = ADDRESS.exec(server) ?? []
  return address ? { 'server.address': address, 'server.port': Number(port) } : { 'server.address': server }
}
