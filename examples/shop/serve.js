// `npm run shop`: leaves the shop serving, for curl.
import { openBacking } from './backing.js'
import { metricsOf } from './metrics.js'
import { serve } from './routes.js'
import { withHoldfast } from './with-holdfast.js'

const backing = await openBacking()
const shop = await withHoldfast(backing.db, backing.holdfast)
await shop.addProduct({ id: 'kettle', name: 'Kettle', price: 2900, stock: 10 })
const { url, close } = await serve(
  { ...shop, metrics: metricsOf(backing.holdfast) },
  Number(process.env.PORT ?? 3000),
)

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => close().then(backing.close))

console.log(`The shop is at ${url}, on ${backing.description}. Try:

  curl ${url}/products/kettle
  curl ${url}/products/kettle/price -X PUT --json '{"price": 1900}'
  curl ${url}/products/kettle/orders -X POST
  curl ${url}/products/teapot -X PUT --json '{"name": "Teapot", "price": 1500, "stock": 3}'
  curl ${url}/login -i --json '{"user": "ann"}'
  curl ${url}/metrics
`)
