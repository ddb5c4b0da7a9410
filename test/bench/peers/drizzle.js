export { eq, sql } from 'drizzle-orm'
export { UpstashCache } from 'drizzle-orm/cache/upstash'
export { drizzle } from 'drizzle-orm/node-postgres'
export { integer, pgTable } from 'drizzle-orm/pg-core'
