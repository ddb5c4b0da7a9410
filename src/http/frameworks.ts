// Express and Fastify as the core sees them. Their middlewares use these, and so does Nest, which runs on either.
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import type { Decision } from '../patterns/limiter/decision.js'
import { hasForwardingHeaders, type Framework, type Verdict } from './request-limiter.js'

// Only what is used, so that an app on one framework needs no types of the other.
interface NodeRequest {
  readonly headers: IncomingHttpHeaders
  readonly socket: { readonly remoteAddress?: string | undefined }
  rateLimit?: Decision
}

export interface ExpressRequest extends NodeRequest {
  readonly app: { get(setting: string): unknown }
  readonly ips: readonly string[]
}

export interface FastifyRequest extends NodeRequest {
  readonly server: object
  /** From the socket's peer to the client. Missing unless `trustProxy` is set. */
  readonly ips?: readonly string[] | undefined
}

export interface FastifyReply {
  readonly raw: ServerResponse
  headers(values: Record<string, string>): unknown
}

export const EXPRESS: Framework<[ExpressRequest, ServerResponse]> = {
  proxySetting: {
    name: "'trust proxy'",
    remedy: "the number of proxies in front of the app, as in app.set('trust proxy', 1), or their addresses",
  },
  originOf(req) {
    const trust = req.app.get('trust proxy')
    const peer = req.socket.remoteAddress
    if (trust) return { addresses: [...req.ips, peer], forwarding: trust === true ? 'blind' : 'sound' }
    return { addresses: [peer], forwarding: hasForwardingHeaders(req.headers) ? 'ignored' : 'sound' }
  },
  statusOf: (_req, res) => res.statusCode,
  publish(decision, headers, req, res) {
    req.rateLimit = decision
    if (!res.headersSent) for (const name in headers) res.setHeader(name, headers[name]!)
  },
}

/** Longer than any real chain of proxies. The address is reserved for documentation. */
const STRANGERS = Array<string>(32).fill('192.0.2.1')
const trustsAnyoneByServer = new WeakMap<object, boolean>()

/** Fastify does not show its `trustProxy`, so this reads `ips` of a made-up request that passed only strangers. */
function trustsAnyone(request: FastifyRequest): boolean {
  let answer = trustsAnyoneByServer.get(request.server)
  if (answer === undefined) {
    const raw = { headers: { 'x-forwarded-for': STRANGERS.join() }, socket: { remoteAddress: STRANGERS[0] } }
    const { ips = [] } = Object.create(request, { raw: { value: raw } }) as FastifyRequest
    trustsAnyoneByServer.set(request.server, (answer = ips.length > STRANGERS.length))
  }
  return answer
}

export const FASTIFY: Framework<[FastifyRequest, FastifyReply]> = {
  proxySetting: {
    name: 'trustProxy',
    remedy: "the addresses of the proxies, as in Fastify({ trustProxy: '10.0.0.0/8' })",
  },
  originOf(request) {
    const { ips } = request
    if (ips && trustsAnyone(request)) return { addresses: [], forwarding: 'blind' }
    const addresses = ips?.toReversed() ?? [request.socket.remoteAddress]
    const isIgnored = addresses.length === 1 && hasForwardingHeaders(request.headers)
    return { addresses, forwarding: isIgnored ? 'ignored' : 'sound' }
  },
  statusOf: (_request, reply) => reply.raw.statusCode,
  publish(decision, headers, request, reply) {
    request.rateLimit = decision
    reply.headers(headers)
  },
}

/** Not on 'close': a client must not get an attempt back by hanging up. */
export function settleOnFinish({ settle }: Verdict, response: ServerResponse): void {
  if (settle) response.once('finish', () => void settle())
}
