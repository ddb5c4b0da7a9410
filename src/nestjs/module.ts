import {
  ConfigurableModuleBuilder,
  Inject,
  type DynamicModule,
  type OnApplicationShutdown,
} from '@nestjs/common'
import { parseDuration, type Duration } from '../base/duration.js'
import type { Target } from '../client/target.js'
import { connect, type ConnectOptions, type Holdfast } from '../connect.js'

export interface HoldfastModuleOptions extends ConnectOptions {
  /** What `connect` takes: a URL or a client. */
  target: Target | undefined
  /** How long running work may take once the app has shut down. Default: `'10s'`. */
  closeTimeout?: Duration
}

/**
 * The token of the instance.
 * @example Test.createTestingModule({ imports: [AppModule] }).overrideProvider(HOLDFAST).useValue(kit.connect())
 */
export const HOLDFAST = Symbol.for('holdfast.instance')

/** @example constructor(@InjectHoldfast() private readonly holdfast: Holdfast) {} */
export const InjectHoldfast = (): PropertyDecorator & ParameterDecorator => Inject(HOLDFAST)

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<HoldfastModuleOptions>()
    .setClassMethodName('forRoot')
    .setFactoryMethodName('createHoldfastOptions')
    .setExtras({}, withInstance)
    .build()

function open({ target, closeTimeout, ...options }: HoldfastModuleOptions): Holdfast {
  // A mistake would otherwise show only at shutdown.
  parseDuration('closeTimeout', closeTimeout ?? 0, { zero: true, infinite: true })
  return connect(target, options)
}

/** Of Nest's three shutdown hooks, only this one runs after the server has drained. A global module's runs last. */
const closerOf = (holdfast: Holdfast, { closeTimeout }: HoldfastModuleOptions): OnApplicationShutdown => ({
  onApplicationShutdown: () => holdfast.close({ timeout: closeTimeout }),
})

function withInstance(definition: DynamicModule): DynamicModule {
  return {
    ...definition,
    global: true,
    providers: [
      ...(definition.providers ?? []),
      { provide: HOLDFAST, useFactory: open, inject: [MODULE_OPTIONS_TOKEN] },
      { provide: Symbol('holdfast.closer'), useFactory: closerOf, inject: [HOLDFAST, MODULE_OPTIONS_TOKEN] },
    ],
    exports: [HOLDFAST],
  }
}

/**
 * Gives every module of the app one instance, and closes it after the last request.
 * @example HoldfastModule.forRoot({ target: process.env.REDIS_URL })
 * @example HoldfastModule.forRootAsync({ inject: [ConfigService], useFactory: (config) => ({ target: config.get('REDIS_URL') }) })
 */
export class HoldfastModule extends ConfigurableModuleClass {}
