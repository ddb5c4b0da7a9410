// Express and Fastify as the core sees them. Their middlewares use these, and so does Nest, which runs on either.
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import type { Decision } from '../patterns/limiter/decision.js'
import { STRANGERS, trustsAnyone, type Trust } from './proxies.js'
import type { Framework, Verdict } from './request-limiter.js'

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

const isForwarded = ({ headers }: NodeRequest) =>
  (headers['x-forwarded-for'] ?? headers.forwarded) !== undefined

/** Asks once for each subject, not for each request. */
function remembered<Subject extends object, Args extends unknown[]>(
  ask: (subject: Subject, ...args: Args) => boolean,
): typeof ask {
  const answers = new WeakMap<Subject, boolean>()
  return (subject, ...args) => {
    if (!answers.has(subject)) answers.set(subject, ask(subject, ...args))
    return answers.get(subject)!
  }
}

const isExpressBlind = remembered(trustsAnyone)

export const EXPRESS: Framework<[ExpressRequest, ServerResponse]> = {
  proxySetting: {
    name: "'trust proxy'",
    remedy: "the number of proxies in front of the app, as in app.set('trust proxy', 1), or their addresses",
  },
  originOf(req) {
    const isSet = Boolean(req.app.get('trust proxy'))
    const peer = req.socket.remoteAddress
    return {
      addresses: isSet ? [...req.ips, peer] : [peer],
      hasForwardingHeaders: isForwarded(req),
      // Express compiles every form of the setting into this function.
      isBlind: isSet && isExpressBlind(req.app.get('trust proxy fn') as Trust),
    }
  },
  statusOf: (_req, res) => res.statusCode,
  publish(decision, headers, req, res) {
    req.rateLimit = decision
    if (!res.headersSent) for (const name in headers) res.setHeader(name, headers[name]!)
  },
}

/** Fastify does not show its `trustProxy`, so this reads `ips` of a made-up request that passed only strangers. */
const isFastifyBlind = remembered((_server: object, request: FastifyRequest) => {
  const raw = { headers: { 'x-forwarded-for': STRANGERS.join() }, socket: { remoteAddress: STRANGERS[0] } }
  const { ips = [] } = Object.create(request, { raw: { value: raw } }) as FastifyRequest
  return ips.length > STRANGERS.length
})

export const FASTIFY: Framework<[FastifyRequest, FastifyReply]> = {
  proxySetting: {
    name: 'trustProxy',
    remedy: "the addresses of the proxies, as in Fastify({ trustProxy: '10.0.0.0/8' })",
  },
  originOf(request) {
    const { ips } = request
    return {
      addresses: ips?.toReversed() ?? [request.socket.remoteAddress],
      hasForwardingHeaders: isForwarded(request),
      isBlind: ips !== undefined && isFastifyBlind(request.server, request),
    }
  },
  statusOf: (_request, reply) => reply.raw.statusCode,
  publish(decision, headers, request, reply) {
    request.rateLimit = decision
    reply.headers(headers)
  },
}

/**
 * A client must not get an attempt back by hanging up. So this is not on 'close', and it looks for the headers, since
 * HTTP/2 emits 'finish' for a cancelled request too, with the status still at 200.
 */
export function settleOnFinish({ settle }: Verdict, response: ServerResponse): void {
  if (settle) response.once('finish', () => response.headersSent && void settle())
}
