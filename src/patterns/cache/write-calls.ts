import { requireFunction, requireNames, requireOneOf, requireOptions } from '../../base/arguments.js'
import { parseDuration } from '../../base/duration.js'
import type { Client } from '../../client/client.js'
import type { HoldfastEvents } from '../../client/events.js'
import type { InvalidateOptions, UpdateOptions, WriteContext } from './api.js'
import type { Clearer } from './clearer.js'
import { entryKeyOf } from './entry.js'
import { flattenTags, tagKeyOf } from './tags.js'
import type { Writer } from './writer.js'

type Written = Omit<HoldfastEvents['cache:write'], 'durationMs' | 'failed'>

export function parseWhenUnavailable(choice: unknown) {
  return requireOneOf('whenUnavailable', choice, ['reject', 'write'])
}

function parseDelay({ delay = '1s' }: InvalidateOptions): number {
  return parseDuration('delay', delay, { zero: true })
}

/** Checks each write, turns its names into Redis keys, and reports it. `name` is that of a defined function. */
export function createWriteCalls(
  client: Client,
  writer: Writer,
  clearer: Clearer,
  whenUnavailable: 'reject' | 'write',
) {
  const { clock, keys, lifecycle } = client

  function namesOf(keyOrKeys: unknown, tags: unknown) {
    return { keys: requireNames('key', keyOrKeys), tags: requireNames('tag', flattenTags(tags)) }
  }

  function redisKeysOf(names: ReturnType<typeof namesOf>): string[] {
    return [
      ...names.keys.map((key) => entryKeyOf(keys, key)),
      ...names.tags.map((tag) => tagKeyOf(keys, tag)),
    ]
  }

  async function reported<T>(written: Written, write: () => Promise<T>): Promise<T> {
    const startedAt = clock.monotonic()
    let failure: { error: unknown } | undefined
    try {
      return await write()
    } catch (error) {
      failure = { error }
      throw error
    } finally {
      const durationMs = clock.monotonic() - startedAt
      client.events.emit('cache:write', { ...written, durationMs, failed: failure !== undefined, ...failure })
    }
  }

  async function update<T>(
    keyOrKeys: unknown,
    write: (context: WriteContext) => T | PromiseLike<T>,
    options: UpdateOptions = {},
    name?: string,
  ): Promise<T> {
    requireOptions('the options of update', options, ['delay', 'tags', 'whenUnavailable'])
    const names = namesOf(keyOrKeys, options.tags ?? [])
    requireFunction('write', write)
    const writesWhenUnavailable = parseWhenUnavailable(options.whenUnavailable ?? whenUnavailable) === 'write'
    const delayMs = parseDelay(options)
    lifecycle.admit()
    const run = (touch: (keys: string[]) => Promise<void>) =>
      write({
        async touch(more, moreOptions = {}) {
          requireOptions('the options of touch', moreOptions, ['tags'])
          const touched = namesOf(more, moreOptions.tags ?? [])
          for (const key of touched.keys) names.keys.push(key)
          for (const tag of touched.tags) names.tags.push(tag)
          await touch(redisKeysOf(touched))
        },
      })
    // Bun's async stack, by which a lock is re-entered, breaks off at a `return` with no `await`.
    return await reported({ operation: 'update', name, ...names }, () =>
      writer.update(redisKeysOf(names), run, { delayMs, writesWhenUnavailable }),
    )
  }

  async function invalidate(
    keyOrKeys: unknown,
    tags: unknown,
    options: InvalidateOptions = {},
    name?: string,
  ) {
    const names = namesOf(keyOrKeys, tags)
    requireOptions('the options of invalidate', options, ['delay'])
    const delayMs = parseDelay(options)
    // The write that it stands for has happened, so it is taken while `close` drains too.
    lifecycle.ended.throwIfAborted()
    await reported({ operation: 'invalidate', name, ...names }, () =>
      lifecycle.track(writer.invalidate(redisKeysOf(names), delayMs)),
    )
  }

  function clear(prefix: string, options: Parameters<Clearer['clear']>[1], name?: string): Promise<number> {
    lifecycle.admit()
    return reported({ operation: 'clear', name, keys: [], tags: [], prefix }, () =>
      lifecycle.track(clearer.clear(prefix, options)),
    )
  }

  return { update, invalidate, clear }
}
