import { Controller, Get, Injectable, Module, Param, Scope } from '@nestjs/common'
import { APP_GUARD, NestFactory } from '@nestjs/core'
import { ExpressAdapter } from '@nestjs/platform-express'
import { FastifyAdapter } from '@nestjs/platform-fastify'
import { Test } from '@nestjs/testing'
import { ThrottlerGuard, ThrottlerModule, ThrottlerStorageService } from '@nestjs/throttler'
import { of } from 'rxjs'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import {
  Cached,
  HOLDFAST,
  HoldfastModule,
  HoldfastThrottlerStorage,
  InjectHoldfast,
  Locked,
  RateLimit,
} from '../../src/nestjs/index.js'
import { createTestKit } from '../../src/testing/index.js'
import { deferred } from '../contract/cache/support.js'

const inMemory = () => HoldfastModule.forRoot({ target: 'memory://' })

async function openKit() {
  const kit = await createTestKit()
  onTestFinished(kit.close)
  return kit
}

@Injectable()
class Products {
  loads = 0

  @Cached((id) => `product:${id}`, (id) => ({ ttl: '10m', tags: `shop-of:${id}` }))
  async find(id) {
    return { id, load: ++this.loads }
  }

  @Cached('all', { ttl: '10m' })
  async all(...filters) {
    return [++this.loads, ...filters]
  }
}

@Injectable()
class Accounts {
  balance = 100

  @Locked((id) => `account:${id}`, { wait: '5s' })
  async withdraw(_id, amount) {
    const balance = this.balance
    await new Promise(setImmediate)
    return (this.balance = balance - amount)
  }
}

@Injectable()
class Billing {
  constructor(private readonly accounts: Accounts) {}

  @Locked((id) => `account:${id}`)
  async chargeTwice(id) {
    await this.accounts.withdraw(id, 10)
    return this.accounts.withdraw(id, 10)
  }

  @Locked('stream')
  stream() {
    return of(1)
  }

  @Locked('stream')
  async streamLater() {
    return of(1)
  }

  @Locked('newsletter')
  async newsletter() {
    return { subscribe: () => 'subscribed' }
  }
}

/** An app with no server, whose instance is one of the kit's. */
async function compile(kit, providers) {
  const module = await Test.createTestingModule({
    imports: [HoldfastModule.forRoot({ target: undefined })],
    providers,
  })
    .overrideProvider(HOLDFAST)
    .useValue(kit.connect())
    .compile()
  onTestFinished(() => module.close())
  return module
}

describe('the module', () => {
  @Module({ providers: [{ provide: 'url', useValue: 'memory://' }], exports: ['url'] })
  class Config {}

  class Options {
    createHoldfastOptions = () => ({ target: 'memory://', prefix: 'shop:' })
  }

  test.each([
    ['a factory', { imports: [Config], inject: ['url'], useFactory: async (target) => ({ target }) }],
    ['a class', { useClass: Options }],
  ])('forRootAsync takes %s, and every module gets the one instance', async (_, options) => {
    @Injectable()
    class User {
      constructor(@InjectHoldfast() readonly holdfast) {}
    }
    @Module({ providers: [User] })
    class Feature {}

    const module = await Test.createTestingModule({
      imports: [HoldfastModule.forRootAsync(options), Feature],
    }).compile()
    const { holdfast } = module.get(User)
    expect(holdfast).toBe(module.get(HOLDFAST))
    await holdfast.ready()
    await module.close()
    await expect(holdfast.ready()).rejects.toMatchObject({ code: 'CLOSED' })
  })

  test.each([
    [{ target: undefined }, 'target'],
    [{ target: 'memory://', url: 'x' }, 'url'],
    [{ target: 'memory://', closeTimeout: 'soon' }, 'closeTimeout'],
  ])('%j stops the start', async (options, name) => {
    await expect(
      Test.createTestingModule({ imports: [HoldfastModule.forRoot(options)] }).compile(),
    ).rejects.toThrow(name)
  })
})

describe('@Cached and @Locked', () => {
  test('a cached method loads once for all apps, until its entry ends', async () => {
    const kit = await openKit()
    const [one, other] = [await compile(kit, [Products]), await compile(kit, [Products])]
    const products = one.get(Products)
    expect(await Promise.all([products.find(7), products.find(7), products.find(8)])).toMatchObject([
      { id: 7 },
      { id: 7 },
      { id: 8 },
    ])
    await other.get(Products).find(7)
    expect([products.loads, other.get(Products).loads]).toEqual([2, 0])

    await other.get(HOLDFAST).cache.update('product:7', () => {})
    expect(await products.find(7)).toEqual({ id: 7, load: 3 })
    await other.get(HOLDFAST).cache.invalidateTag('shop-of:8')
    expect(await products.find(8)).toEqual({ id: 8, load: 4 })
    kit.advance('10m')
    expect(await products.find(7)).toEqual({ id: 7, load: 5 })
  })

  test('two apps in one process each use their own instance', async () => {
    const apps = [await compile(await openKit(), [Products]), await compile(await openKit(), [Products])]
    for (const app of apps) await app.get(Products).find(7)
    expect(apps.map((app) => app.get(Products).loads)).toEqual([1, 1])
  })

  test('a fixed key is refused for a call with arguments', async () => {
    const products = (await compile(await openKit(), [Products])).get(Products)
    expect([await products.all(), await products.all()]).toEqual([[1], [1]])
    await expect(products.all('page 2')).rejects.toThrow("a function of the method's arguments")
  })

  test('they work in a subclass and in a request-scoped provider, whose key may use this', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class TenantProducts extends Products {
      tenant = 'a'

      @Cached(
        function () {
          return `${this.tenant}:name`
        },
        { ttl: '1m' },
      )
      async name() {
        return this.tenant
      }
    }
    const module = await compile(await openKit(), [TenantProducts])
    const [a, b] = [await module.resolve(TenantProducts), await module.resolve(TenantProducts)]
    b.tenant = 'b'
    expect([await a.name(), await b.name()]).toEqual(['a', 'b'])
    await a.find(7)
    await b.find(7)
    expect(b.loads).toBe(0)
  })

  test('locked methods take turns, and a nested one re-enters', async () => {
    const module = await compile(await openKit(), [Accounts, Billing])
    const [accounts, billing] = [module.get(Accounts), module.get(Billing)]
    const balances = await Promise.all([
      billing.chargeTwice(1),
      accounts.withdraw(1, 5),
      billing.chargeTwice(1),
    ])
    expect(balances).toEqual([80, 75, 55])
  })

  test('an Observable, whose work would run outside the lock, is refused', async () => {
    const module = await compile(await openKit(), [Accounts, Billing])
    const billing = module.get(Billing)
    await expect(billing.stream()).rejects.toThrow('what Billing.stream returns must be a promise')
    await expect(billing.streamLater()).rejects.toThrow('what Billing.streamLater returns must be a promise')
    expect((await billing.newsletter()).subscribe()).toBe('subscribed')
  })

  test('an object that Nest did not construct says so', async () => {
    await expect(new Accounts().withdraw(1, 5)).rejects.toThrow(
      'Accounts.withdraw has @Locked, but no instance',
    )
  })
})

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  async function start(metadata) {
    @Module(metadata)
    class App {}
    const app = await NestFactory.create(App, new Adapter(), { logger: false, abortOnError: false })
    await app.listen(0, '127.0.0.1')
    onTestFinished(() => app.close())
    const url = await app.getUrl()
    // A connection that is kept alive would hold up the server's close.
    return { app, get: (path) => fetch(url + path, { headers: { connection: 'close' } }) }
  }

  test('the decorators go on a route, above or below its own', async () => {
    let loads = 0
    @Controller()
    class Routes {
      @Cached((id) => `page:${id}`, { ttl: '1m' })
      @RateLimit('pages', { limit: 3, per: '1d' })
      @Get('pages/:id')
      @Locked('pages')
      async page(@Param('id') id) {
        return `${id}, load ${++loads}`
      }
    }
    const { get } = await start({ imports: [inMemory()], controllers: [Routes] })
    const texts = []
    for (const id of 'aba') texts.push(await (await get(`/pages/${id}`)).text())
    expect(texts).toEqual(['a, load 1', 'b, load 2', 'a, load 1'])
    expect(await (await get('/pages/a')).json()).toMatchObject({ statusCode: 429 })
  })

  test('the instance closes after running requests and the shutdown hooks of other modules', async () => {
    const [arrived, draining] = [deferred(), deferred()]
    let lastWord
    @Controller()
    class Routes {
      constructor(@InjectHoldfast() private readonly holdfast) {}

      @Get()
      async slow() {
        arrived.resolve()
        await draining.promise
        return this.holdfast.lock.withLock('late', () => 'served')
      }

      async onApplicationShutdown() {
        lastWord = await this.holdfast.lock.withLock('last', () => 'said')
      }
    }
    @Module({ controllers: [Routes] })
    class Feature {}

    const { app, get } = await start({ imports: [inMemory(), Feature] })
    const holdfast = app.get(HOLDFAST)
    const response = get('/')
    await arrived.promise
    const closing = app.close()
    await vi.waitUntil(() => !app.getHttpServer().listening, { interval: 5 })
    draining.resolve()
    expect(await (await response).text()).toBe('served')
    await closing
    expect(lastWord).toBe('said')
    await expect(holdfast.ready()).rejects.toMatchObject({ code: 'CLOSED' })
  })

  test('ThrottlerGuard shares its counts and its block between two apps', async () => {
    @Controller()
    class Routes {
      @Get()
      home() {}
    }
    const kit = await openKit()
    const throttlers = [{ limit: 2, ttl: 60_000, blockDuration: 300_000 }]
    const startOne = () =>
      start({
        imports: [
          ThrottlerModule.forRoot({ throttlers, storage: new HoldfastThrottlerStorage(kit.connect()) }),
        ],
        controllers: [Routes],
        providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
      })
    const [one, other] = [await startOne(), await startOne()]
    expect(Object.fromEntries((await one.get('/')).headers)).toMatchObject({
      'x-ratelimit-remaining': '1',
      'x-ratelimit-reset': '60',
    })
    await other.get('/')
    const refused = await one.get('/')
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '300'])
    kit.advance('2m')
    expect((await other.get('/')).status).toBe(429)
    kit.advance('3m')
    expect((await other.get('/')).status).toBe(200)
  })
})

// The steps are prime, so that no request falls on the very millisecond at which a hit or a block ends.
test.each([
  { ttl: 500, blockDuration: 500, step: 71 },
  { ttl: 10_000, blockDuration: 10_000, step: 1009 },
  { ttl: 10_000, blockDuration: 30_000, step: 1009 },
  { ttl: 10_000, blockDuration: 2000, step: 1009 },
  { ttl: 10_000, blockDuration: 8000, step: 1009 },
  { ttl: 10_000, blockDuration: 0, step: 1009 },
])("the storage decides as the throttler's own with %j", async ({ ttl, blockDuration, step }) => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const storages = [new HoldfastThrottlerStorage((await openKit()).connect()), new ThrottlerStorageService()]
  const seen = [[], []]
  for (let request = 0; request < 50; request++) {
    for (const [index, storage] of storages.entries()) {
      const record = await storage.increment('key', ttl, 3, blockDuration, 'default')
      seen[index].push(record.isBlocked ? `wait ${record.timeToBlockExpire}` : `hit ${record.totalHits}`)
    }
    await vi.advanceTimersByTimeAsync(step)
  }
  expect(seen[0]).toEqual(seen[1])
  expect(seen[0].join()).toMatch(/hit 3,wait.*hit/)
})
