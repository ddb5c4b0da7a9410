// Loaded on demand, since the time to load them is part of what is measured.
export const loadIoredis = () => import('ioredis')
export const loadIoredisMock = () => import('ioredis-mock')
export const loadJsRedisServer = () => import('js-redis-server')
