export * from './algebra.js'
export * from './members.js'
