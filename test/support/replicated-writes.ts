import { randomBelow } from '../../src/base/random.js'

const DATABASES = [0, 1, 2]

const READERS = {
  string: (redis, key) => redis.get(key),
  list: (redis, key) => redis.lrange(key, 0, -1),
  set: async (redis, key) => (await redis.smembers(key)).sort(),
  hash: (redis, key) => redis.hgetall(key),
  zset: (redis, key) => redis.zrange(key, 0, -1, 'WITHSCORES'),
  stream: (redis, key) => redis.xrange(key, '-', '+'),
}

/** Every key that `randomWrite` can reach, with its value and deadline. Leaves the client in database 0. */
export async function writtenKeysOf(redis) {
  const contents = {}
  for (const db of DATABASES.toReversed()) {
    await redis.select(db)
    const read = async (key) => [
      `${db}:${key}`,
      [await READERS[await redis.type(key)](redis, key), await redis.pexpiretime(key)],
    ]
    Object.assign(contents, Object.fromEntries(await Promise.all((await redis.keys('*')).map(read))))
  }
  return contents
}

/** One write of any type. Many would go wrong on a replica if they were lost, repeated or sent as they came. */
export function randomWrite(redis, random) {
  const n = () => randomBelow(random, 6)
  const writes = [
    () => redis.select(DATABASES[n() % DATABASES.length]),
    () => redis.incrby(`counter:${n()}`, n()),
    () => redis.append(`text:${n()}`, `é\r\n${random.hex(n() * 40)}`),
    () => redis.set(`text:${n()}`, n(), 'EX', 100_000 + n()),
    () => redis.expire(`list:${n()}`, 100_000),
    () => redis.del(`text:${n()}`, `hash:${n()}`),
    () => redis.rpush(`list:${n()}`, n(), n()),
    () => redis.lmove(`list:${n()}`, `list:${n()}`, 'LEFT', 'RIGHT'),
    () => redis.sadd(`set:${n()}`, random.hex(2), random.hex(2)),
    () => redis.spop(`set:${n()}`),
    () => redis.hincrbyfloat(`hash:${n()}`, n(), 0.25),
    () => redis.zincrby(`zset:${n()}`, n(), n()),
    () => redis.xadd(`stream:${n()}`, 'MAXLEN', 5, '*', 'n', n()),
    () => redis.multi().incr('pair:a').incr('pair:b').exec(),
    () => redis.eval("redis.call('INCR', 'pair:a') redis.call('INCR', 'pair:b')", 0),
  ]
  return writes[randomBelow(random, writes.length)]()
}

/** The fields of one INFO section. */
export async function infoOf(redis, section = 'replication') {
  const lines = [...(await redis.info(section)).matchAll(/^(\w+):(.*?)\r$/gm)]
  return Object.fromEntries(lines.map(([, name, value]) => [name, value]))
}
