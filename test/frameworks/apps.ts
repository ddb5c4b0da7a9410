// One app in each framework. It mounts `limits`, then a route that calls `handle(path)` and echoes the decision with the
// status that gives. An error is a 500 with its code and message.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { Catch, Controller, Get, HttpException, Module, Req, Res } from '@nestjs/common'
import { BaseExceptionFilter } from '@nestjs/core'
import { ExpressAdapter } from '@nestjs/platform-express'
import { FastifyAdapter } from '@nestjs/platform-fastify'
import { Test } from '@nestjs/testing'
import express5 from 'express'
import express4 from 'express4'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { rateLimit as expressLimit } from '../../src/http/express.js'
import { rateLimit as fastifyLimit } from '../../src/http/fastify.js'
import { rateLimit as honoLimit } from '../../src/http/hono.js'
import { HOLDFAST, HoldfastModule, RateLimit } from '../../src/nestjs/index.js'

const describeError = (error) => `${error?.code}: ${error?.message}`

const ON_NODE = { headerOf: (req, name) => req.headers[name], statusOf: (_req, res) => res.statusCode }

const onExpress = (express) => ({
  ...ON_NODE,
  answerWith: (body) => (_req, res, _next, decision) => res.json(body(decision)),
  build({ holdfast, limits, trustProxy = false, handle }) {
    const app = express().set('trust proxy', trustProxy)
    for (const [name, rules, options] of limits) app.use(expressLimit(holdfast.limiter(name, rules), options))
    app.use(async (req, res) => res.status(await handle(req.path, res)).json(req.rateLimit ?? {}))
    // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its arity
    app.use((error, _req, res, _next) => res.status(500).send(describeError(error)))
    return createServer(app)
  },
})

const onNest = (adapterFor) => ({
  ...ON_NODE,
  answerWith: (body) => (_req, _res, decision) => Promise.reject(new HttpException(body(decision), 429)),
  async build({ holdfast, limits, trustProxy = false, handle }) {
    const guards = limits.toReversed().map((limit) => RateLimit(...limit))

    @Controller()
    class Routes {
      @Get(['/', '/:name'])
      async answer(@Req() req, @Res() res) {
        res.status(await handle(req.url, res.raw ?? res)).send(req.rateLimit ?? {})
      }
    }
    Reflect.decorate(guards, Routes)

    @Catch()
    class Errors extends BaseExceptionFilter {
      catch(error, host) {
        if (error instanceof HttpException) super.catch(error, host)
        else host.switchToHttp().getResponse().status(500).send(describeError(error))
      }
    }

    @Module({ imports: [HoldfastModule.forRoot({ target: undefined })], controllers: [Routes] })
    class App {}

    const module = await Test.createTestingModule({ imports: [App] })
      .overrideProvider(HOLDFAST)
      .useValue(holdfast)
      .compile()
    const adapter = adapterFor(trustProxy)
    const app = await module.createNestApplication(adapter).useGlobalFilters(new Errors(adapter)).init()
    await adapter.getInstance().ready?.()
    return app.getHttpServer()
  },
})

export const FRAMEWORKS = {
  'Express 5': onExpress(express5),
  'Express 4': onExpress(express4),
  Fastify: {
    ...ON_NODE,
    answerWith: (body) => (_request, _reply, _done, decision) => body(decision),
    async build({ holdfast, limits, trustProxy, handle }) {
      const app = Fastify({ trustProxy })
      for (const [name, rules, options] of limits)
        app.addHook('onRequest', fastifyLimit(holdfast.limiter(name, rules), options))
      app.get('/*', async (request, reply) => {
        reply.code(await handle(request.url, reply.raw))
        return request.rateLimit ?? {}
      })
      app.setErrorHandler((error, _request, reply) => reply.code(500).send(describeError(error)))
      await app.ready()
      return app.server
    },
  },
  Hono: {
    headerOf: (c, name) => c.req.header(name),
    statusOf: (c) => c.res.status,
    answerWith: (body) => (c, _next, decision) => c.json(body(decision)),
    build({ holdfast, limits, trustProxy, handle }) {
      const app = new Hono().onError((error, c) => c.text(describeError(error), 500))
      for (const [name, rules, options] of limits)
        app.use(honoLimit(holdfast.limiter(name, rules), { trustProxy, ...options }))
      app.get('/*', async (c) => c.json(c.get('rateLimit') ?? {}, await handle(c.req.path, c.env.outgoing)))
      return createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }))
    },
  },
  'Nest on Express': onNest((trustProxy) => new ExpressAdapter(express5().set('trust proxy', trustProxy))),
  'Nest on Fastify': onNest((trustProxy) => new FastifyAdapter({ trustProxy })),
}

/** Gives the URL. */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return `http://127.0.0.1:${server.address().port}`
}
