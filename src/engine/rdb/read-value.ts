import type { Structure, Value } from '../keyspace/value.js'
import { parseDouble } from '../numbers/doubles.js'
import type { Settings } from '../settings/settings.js'
import { HashValue } from '../structures/hash.js'
import { ListValue } from '../structures/list.js'
import { SetValue } from '../structures/set.js'
import { SortedSetValue } from '../structures/sorted-set.js'
import { readExpiringHash } from './expiring-hash.js'
import { RdbError, Type, unsupportedType } from './format.js'
import type { RdbInput, Reading } from './input.js'
import { readListpack } from './listpack.js'
import { readIntset, readZiplist, readZipmap } from './packed.js'
import { readStream } from './read-stream.js'

/** Fills one type of collection from the elements of any of its layouts. */
interface Builder<T extends Structure> {
  /** How many strings make an element. */
  width: 1 | 2
  create(): T
  /** `false` if the element is there already. */
  add(collection: T, first: string, second: string, settings: Settings): boolean
}

const lists: Builder<ListValue> = {
  width: 1,
  create: () => new ListValue(),
  add(list, item) {
    list.push('RIGHT', item)
    return true
  },
}

const sets: Builder<SetValue> = {
  width: 1,
  create: () => new SetValue(),
  add: (set, member, _, settings) => set.add(member, settings),
}

const hashes: Builder<HashValue> = {
  width: 2,
  create: () => new HashValue(),
  add: (hash, field, value, settings) => hash.set(field, value, settings),
}

const sortedSets: Builder<SortedSetValue> = {
  width: 2,
  create: () => new SortedSetValue(),
  add: (set, member, score, settings) => set.set(member, checkScore(parseDouble(score)), settings),
}

const PLAIN_NODE = 1
const PACKED_NODE = 2
/** Lengths that stand for a score in place of its text. */
const SPECIAL_SCORES: Record<number, number> = { 253: NaN, 254: Infinity, 255: -Infinity }

/** Throws at once for a type that is not supported. The collection that is read may be empty. */
export function readValue(input: RdbInput, type: number, settings: Settings): Reading<Value> {
  switch (type) {
    case Type.string:
      return input.stringValue()
    case Type.list:
      return readPlain(input, lists, settings)
    case Type.listZiplist:
      return readPacked(input, readZiplist, lists, settings)
    case Type.listOfZiplists:
    case Type.listOfListpacks:
      return readListNodes(input, type, settings)
    case Type.set:
      return readPlain(input, sets, settings)
    case Type.setIntset:
      return readPacked(input, readIntset, sets, settings)
    case Type.setListpack:
      return readPacked(input, readListpack, sets, settings)
    case Type.hash:
      return readPlain(input, hashes, settings)
    case Type.hashZipmap:
      return readPacked(input, readZipmap, hashes, settings)
    case Type.hashZiplist:
      return readPacked(input, readZiplist, hashes, settings)
    case Type.hashListpack:
      return readPacked(input, readListpack, hashes, settings)
    case Type.expiringHash:
    case Type.expiringHashCandidate:
    case Type.expiringHashListpack:
    case Type.expiringHashListpackCandidate:
      return readExpiringHash(input, type, settings)
    case Type.sortedSet:
    case Type.sortedSetWithTextScores:
      return readSortedSet(input, type, settings)
    case Type.sortedSetZiplist:
      return readPacked(input, readZiplist, sortedSets, settings)
    case Type.sortedSetListpack:
      return readPacked(input, readListpack, sortedSets, settings)
    case Type.stream1:
    case Type.stream2:
    case Type.stream3:
      return readStream(input, type, settings)
    default:
      throw unsupportedType(type)
  }
}

function* readPlain<T extends Structure>(
  input: RdbInput,
  builder: Builder<T>,
  settings: Settings,
): Reading<T> {
  const collection = builder.create()
  for (let left = yield* input.length(); left > 0; left--) {
    const first = input.tryString() ?? (yield* input.string())
    const second = builder.width === 1 ? '' : (input.tryString() ?? (yield* input.string()))
    if (!builder.add(collection, first, second, settings)) throw repeated()
    input.checkRoom(collection)
  }
  return collection
}

function* readPacked<T extends Structure>(
  input: RdbInput,
  unpack: Unpack,
  builder: Builder<T>,
  settings: Settings,
  collection = builder.create(),
): Reading<T> {
  const elements = unpack(yield* input.blob(), input.mostElements)
  if (elements.length % builder.width !== 0) throw new RdbError('an element lacks its value')
  for (let at = 0; at < elements.length; at += builder.width) {
    if (!builder.add(collection, elements[at]!, elements[at + builder.width - 1]!, settings)) throw repeated()
  }
  input.checkRoom(collection)
  return collection
}

type Unpack = (bytes: Buffer, mostElements: number) => string[]

function* readListNodes(input: RdbInput, type: number, settings: Settings): Reading<ListValue> {
  const list = new ListValue()
  const isOld = type === Type.listOfZiplists
  for (let left = yield* input.length(); left > 0; left--) {
    const node = isOld ? PACKED_NODE : yield* input.length()
    if (node === PLAIN_NODE) list.push('RIGHT', yield* input.string())
    else if (node === PACKED_NODE)
      yield* readPacked(input, isOld ? readZiplist : readListpack, lists, settings, list)
    else throw new RdbError('a node of a list is damaged')
    input.checkRoom(list)
  }
  return list
}

function* readSortedSet(input: RdbInput, type: number, settings: Settings): Reading<SortedSetValue> {
  const set = new SortedSetValue()
  for (let left = yield* input.length(); left > 0; left--) {
    const member = input.tryString() ?? (yield* input.string())
    const score =
      type === Type.sortedSet ? (input.tryDouble() ?? (yield* input.double())) : yield* readTextScore(input)
    if (!set.set(member, checkScore(score), settings)) throw repeated()
    input.checkRoom(set)
  }
  return set
}

function* readTextScore(input: RdbInput): Reading<number | undefined> {
  const length = yield* input.byte()
  return SPECIAL_SCORES[length] ?? parseDouble((yield* input.raw(length)).toString('latin1'))
}

function checkScore(score: number | undefined): number {
  if (score === undefined || Number.isNaN(score)) throw new RdbError('a score is not a number')
  return score
}

function repeated(): RdbError {
  return new RdbError('an element is repeated')
}
