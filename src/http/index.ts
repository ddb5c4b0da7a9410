export { addressKey, type AddressOptions } from './address.js'
export { rateLimitHeaders, type HeaderOptions } from './headers.js'
