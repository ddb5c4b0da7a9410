import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey } from '../../dispatch/keys.js'
import { syntaxError, wrongArity } from '../../errors.js'
import type { Changed } from '../../keyspace/database.js'
import { ReplyError } from '../../resp/reply.js'
import { streamNodeMaxEntries } from '../../settings/encodings.js'
import type { Trim } from '../../structures/stream.js'
import { StreamValue } from '../../structures/stream.js'
import type { StreamId } from '../../structures/stream/id.js'
import { formatId, MAX_ID, millisecondsOf, streamId } from '../../structures/stream/id.js'
import { removes, updates } from '../collections/key-roles.js'
import { invalidId, parseId } from './ids.js'

const BLOCKS_PER_TRIM = 100

/** The trimming options that XADD and XTRIM share, which may come in any order. */
class TrimOptions {
  private keep: Trim['keep'] | undefined
  private approximate = false
  private limit: number | undefined

  /** Whether the next argument was one of them. */
  read(args: Arguments): boolean {
    if (args.remaining < 2) return false
    if (args.accept('MAXLEN')) {
      this.readPrecision(args)
      this.keep = { length: readNonNegative(args, 'MAXLEN') }
    } else if (args.accept('MINID')) {
      this.readPrecision(args)
      this.keep = { from: parseId(args.string()) }
    } else if (args.accept('LIMIT')) {
      this.limit = readNonNegative(args, 'LIMIT')
    } else {
      return false
    }
    return true
  }

  toTrim({ isReplaying, settings }: Context): Trim | undefined {
    const { keep, approximate, limit } = this
    if (keep === undefined && limit) {
      throw new ReplyError('ERR syntax error, LIMIT cannot be used without specifying a trimming strategy')
    }
    // Redis turns `~` into `=` for its log and its replicas, but leaves the LIMIT in.
    if (isReplaying) return keep && { keep, approximate, limit: Infinity }
    if (limit !== undefined && !approximate) {
      throw new ReplyError('ERR syntax error, LIMIT cannot be used without the special ~ option')
    }
    const usualLimit = Math.min(BLOCKS_PER_TRIM * settings.get(streamNodeMaxEntries) || 10_000, 1_000_000)
    return keep && { keep, approximate, limit: approximate ? (limit ?? usualLimit) || Infinity : Infinity }
  }

  /** Whether nothing was asked for. `LIMIT 0` asks for nothing. */
  get isBlank(): boolean {
    return this.keep === undefined && !this.limit
  }

  private readPrecision(args: Arguments): void {
    if (this.keep) {
      throw new ReplyError('ERR syntax error, MAXLEN and MINID options at the same time are not compatible')
    }
    this.approximate = args.remaining >= 2 && args.accept('~')
    if (!this.approximate && args.remaining >= 2) args.accept('=')
  }
}

function readNonNegative(args: Arguments, option: string): number {
  const value = args.integer()
  if (value < 0) throw new ReplyError(`ERR The ${option} argument must be >= 0.`)
  return value
}

/** Gives the options that trim a replica's stream to the same entries, wherever its blocks end. */
function applyTrim(stream: StreamValue, trim: Trim | undefined, changed: Changed): string[] {
  if (trim === undefined || stream.trim(trim) === 0) return []
  changed('xtrim')
  return ['MAXLEN', '=', String(stream.size)]
}

/** The id that XADD asks for: the lowest that it takes, and whether the stream may choose a higher one. */
interface WantedId {
  lowest: StreamId
  choose?: 'sequence' | 'both'
}

function parseWantedId(text: string, now: number): WantedId {
  if (text === '*') return { lowest: streamId(BigInt(now), 0n), choose: 'both' }
  if (!text.endsWith('-*')) return { lowest: parseId(text) }
  if (text.indexOf('-') < text.length - 2) throw invalidId()
  return { lowest: parseId(text.slice(0, -2)), choose: 'sequence' }
}

function nextId({ lastId }: StreamValue, { lowest, choose }: WantedId): StreamId {
  if (lastId === MAX_ID) {
    throw new ReplyError('ERR The stream has exhausted the last possible ID, unable to add more items')
  }
  if (lowest > lastId) return lowest
  const next = lastId + 1n
  if (choose === 'both' || (choose === 'sequence' && millisecondsOf(next) === millisecondsOf(lowest)))
    return next
  throw new ReplyError('ERR The ID specified in XADD is equal or smaller than the target stream top item')
}

export const xadd = defineCommand({
  name: 'xadd',
  arity: -5,
  flags: ['write', 'denyoom', 'fast'],
  keys: updates(firstKey),
  tips: ['nondeterministic_output'],
  run(context, args) {
    const { db, settings, now, propagate } = context
    const key = args.key()
    const options = new TrimOptions()
    let creates = true
    let wanted: WantedId | undefined
    while (!args.done && wanted === undefined) {
      if (args.accept('NOMKSTREAM')) creates = false
      else if (!options.read(args)) wanted = parseWantedId(args.string(), now)
    }
    const trim = options.toTrim(context)
    const fields = args.rest()
    if (wanted === undefined || fields.length === 0 || fields.length % 2 === 1) throw wrongArity('xadd')
    if (wanted.lowest === 0n && !wanted.choose) {
      throw new ReplyError('ERR The ID specified in XADD must be greater than 0-0')
    }
    if (!creates && db.find(key, StreamValue) === undefined) return null

    return db.upsert(key, StreamValue, (stream, changed) => {
      stream.append(nextId(stream, wanted), fields, settings)
      changed('xadd')
      const id = formatId(stream.lastId)
      propagate(['XADD', key, ...applyTrim(stream, trim, changed), id, ...fields])
      return id
    })
  },
})

export const xtrim = defineCommand({
  name: 'xtrim',
  arity: -4,
  flags: ['write'],
  keys: removes(firstKey),
  tips: ['nondeterministic_output'],
  run(context, args) {
    const key = args.key()
    const options = new TrimOptions()
    while (!args.done) if (!options.read(args)) throw syntaxError()
    if (options.isBlank)
      throw new ReplyError('ERR syntax error, XTRIM must be called with a trimming strategy')
    const trim = options.toTrim(context)
    return (
      context.db.update(key, StreamValue, (stream, changed) => {
        const before = stream.size
        const exactTrim = applyTrim(stream, trim, changed)
        if (exactTrim.length > 0) context.propagateAs('XTRIM', key, ...exactTrim)
        return before - stream.size
      }) ?? 0
    )
  },
})
