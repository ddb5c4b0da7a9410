import { integerSetting, LONG_MAX, memorySetting } from './setting.js'

const formerName = (name: string) => ({ aliases: [name.replace('listpack', 'ziplist')] })
const entries = (name: string, initial: number) =>
  integerSetting(name, initial, { ...formerName(name), max: LONG_MAX })
const bytes = (name: string, initial: number) => memorySetting(name, initial, formerName(name))

export const hashMaxListpackEntries = entries('hash-max-listpack-entries', 512)
export const hashMaxListpackValue = bytes('hash-max-listpack-value', 64)
export const zsetMaxListpackEntries = entries('zset-max-listpack-entries', 128)
export const zsetMaxListpackValue = bytes('zset-max-listpack-value', 64)
export const setMaxIntsetEntries = integerSetting('set-max-intset-entries', 512, { max: LONG_MAX })
export const listMaxListpackSize = integerSetting('list-max-listpack-size', -2, {
  aliases: ['list-max-ziplist-size'],
  min: -(2 ** 31),
})
export const listCompressDepth = integerSetting('list-compress-depth', 0)
export const hllSparseMaxBytes = memorySetting('hll-sparse-max-bytes', 3000)
export const streamNodeMaxEntries = integerSetting('stream-node-max-entries', 100, { max: LONG_MAX })
export const streamNodeMaxBytes = memorySetting('stream-node-max-bytes', 4096)
