// `npm start`: drives the shop over HTTP, without and with Holdfast, and prints what it counted.
import { randomUUID } from 'node:crypto'
import { openBacking } from './backing.js'
import { openDatabase } from './database.js'
import { serve } from './routes.js'
import { SCENES } from './scenes.js'
import { withHoldfast } from './with-holdfast.js'
import { withoutHoldfast } from './without-holdfast.js'

const backing = await openBacking()
// On PGlite there is only the one connection.
const admin = process.env.DATABASE_URL ? await openDatabase(process.env.DATABASE_URL) : backing.db
const productIds = []
let queryHook

const db = {
  ...backing.db,
  async product(id) {
    const row = await backing.db.product(id)
    await queryHook?.(id)
    return row
  },
}

// Rows are made behind the shop's back, so that their cache entries are cold.
async function stock(shop, count) {
  const id = randomUUID()
  productIds.push(id)
  await shop.knownIds?.add(id)
  await db.addProduct({ id, name: 'Kettle', price: 2900, stock: count })
  await shop.caughtUp?.()
  return id
}

async function request(url, method, body) {
  const headers = { 'content-type': 'application/json' }
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) })
  const text = await response.text()
  if (response.status >= 500) throw new Error(`${method} ${url} gave ${response.status}: ${text}`)
  return { status: response.status, body: response.ok ? JSON.parse(text) : undefined }
}

function play(scene, { shop, url }) {
  queryHook = undefined
  return scene({
    db,
    admin,
    request: (method, path, body) => request(url + path, method, body),
    stock: (count) => stock(shop, count),
    onQuery: (hook) => (queryHook = hook),
  })
}

const printRow = (scene, before, after) => console.log(scene.padEnd(44) + before.padEnd(27) + after)

const shops = [withoutHoldfast(db), await withHoldfast(db, backing.holdfast)]
const [plain, guarded] = await Promise.all(shops.map(async (shop) => ({ shop, ...(await serve(shop)) })))
try {
  console.log(`An Express shop on ${backing.description}.\n`)
  printRow('', 'Without Holdfast', 'With Holdfast')
  for (const [name, scene] of Object.entries(SCENES))
    printRow(name, await play(scene, plain), await play(scene, guarded))
  console.log('\nThe difference is examples/shop/with-holdfast.js. `npm run shop` leaves the shop serving.')
} finally {
  await Promise.all([plain.close(), guarded.close(), db.removeProducts(productIds)])
  if (admin !== backing.db) await admin.close()
  await backing.close()
}
