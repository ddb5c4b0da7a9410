import { createHash } from 'node:crypto'
import { Arguments } from '../../dispatch/arguments.js'
import { ServerContext } from '../../dispatch/server-context.js'
import type { Database } from '../../keyspace/database.js'
import { type TypeName, typeOf } from '../../keyspace/value.js'
import { formatDouble } from '../../numbers/doubles.js'
import { isArrayReply, type Reply } from '../../resp/reply.js'
import { HashValue } from '../../structures/hash.js'

/** For each type: Redis's number for it, and the command that lists a value's content. */
const TYPES: Record<TypeName, { code: number; listing: (key: string) => string[] }> = {
  string: { code: 0, listing: (key) => ['get', key] },
  list: { code: 1, listing: (key) => ['lrange', key, '0', '-1'] },
  set: { code: 2, listing: (key) => ['smembers', key] },
  zset: { code: 3, listing: (key) => ['zrange', key, '0', '-1', 'withscores'] },
  hash: { code: 4, listing: (key) => ['hgetall', key] },
  stream: { code: 6, listing: (key) => ['xrange', key, '-', '+'] },
}

const sha1 = (bytes: string) => createHash('sha1').update(bytes, 'latin1').digest()
const bigEndian = (number: number) =>
  Buffer.from(number.toString(16).padStart(8, '0'), 'hex').toString('latin1')

/** The checksum of DEBUG DIGEST, computed as Redis does, so that data can be compared between the two. */
class Digest {
  private state = Buffer.alloc(20)

  /** For items whose order does not matter. */
  add(bytes: string): this {
    sha1(bytes).forEach((byte, index) => (this.state[index]! ^= byte))
    return this
  }

  /** For items whose order does. */
  append(bytes: string): this {
    this.state = sha1(this.add(bytes).toString())
    return this
  }

  toString(encoding: 'latin1' | 'hex' = 'latin1'): string {
    return this.state.toString(encoding)
  }
}

function textsOf(reply: Reply): string[] {
  if (reply === null || typeof reply !== 'object') return [String(reply)]
  if (isArrayReply(reply)) return reply.flatMap(textsOf)
  if (reply.kind === 'double') return [formatDouble(reply.value)]
  return 'items' in reply ? reply.items.flatMap(textsOf) : []
}

function addValue(digest: Digest, { engine, session }: ServerContext, db: Database, key: string): Digest {
  const value = db.peek(key)
  if (value === undefined) return digest
  const type = typeOf(value)
  const argv = TYPES[type].listing(key)
  const content = engine.commands.find(argv)!.run(new ServerContext(engine, session, db), new Arguments(argv))
  digest.append(bigEndian(TYPES[type].code))
  for (const part of type === 'stream' && isArrayReply(content) ? content : [content]) {
    const texts = textsOf(part)
    if (type === 'stream') texts[0] = texts[0]!.replace('-', '.')
    texts.forEach((text, at) => {
      if (type === 'set') digest.add(text)
      else if (type !== 'hash' && type !== 'zset') digest.append(text)
      else if (at % 2 === 1) {
        const name = texts[at - 1]!
        const pair = new Digest().append(name).append(text)
        if (value instanceof HashValue && value.deadlineOf(name) !== undefined) pair.add('!!hexpire!!')
        digest.add(pair.toString())
      }
    })
  }
  return db.expiresAt(key) === undefined ? digest : digest.add('!!expire!!')
}

export function digestOfValue(context: ServerContext, key: string): string {
  return addValue(new Digest(), context, context.db, key).toString('hex')
}

export function digestOfAll(context: ServerContext): string {
  const digest = new Digest()
  for (const db of context.engine.keyspace.databases) {
    const keys = [...db.keys()]
    if (keys.length > 0) digest.append(bigEndian(db.index))
    for (const key of keys) digest.add(addValue(new Digest().append(key), context, db, key).toString())
  }
  return digest.toString('hex')
}
