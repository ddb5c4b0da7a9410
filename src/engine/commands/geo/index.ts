export * from './members.js'
export * from './search.js'
