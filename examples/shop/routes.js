import { once } from 'node:events'
import express from 'express'
import { HoldfastError } from 'holdfast'

const STATUS_OF_SALE = { sold: 201, 'unknown product': 404, 'sold out': 409, overtaken: 503 }

const TEXT = {
  takes: 'text of 1 to 100 characters',
  test: (value) => typeof value === 'string' && /^[^\0]{1,100}$/.test(value),
}
const AMOUNT = {
  takes: 'a whole number from 0 to a billion',
  test: (value) => Number.isInteger(value) && value >= 0 && value <= 1e9,
}

function requireFields(part, fields) {
  return (req, res, next) => {
    const wrong = Object.keys(fields).find((name) => !fields[name].test(req[part]?.[name]))
    if (wrong) res.status(400).json({ error: `${wrong} must be ${fields[wrong].takes}` })
    else next()
  }
}

function sendIfFound(res, row) {
  if (row) res.json(row)
  else res.status(404).json({ error: 'No such product' })
}

function createApp(shop) {
  const app = express().use(express.json())
  app.use('/products/:id', requireFields('params', { id: TEXT }))

  app.get('/products/:id', async (req, res) => sendIfFound(res, await shop.product(req.params.id)))

  app.put(
    '/products/:id',
    requireFields('body', { name: TEXT, price: AMOUNT, stock: AMOUNT }),
    async (req, res) => {
      const added = await shop.addProduct({ ...req.body, id: req.params.id })
      res.status(added ? 201 : 409).json(added ?? { error: 'That id is taken' })
    },
  )

  app.put('/products/:id/price', requireFields('body', { price: AMOUNT }), async (req, res) =>
    sendIfFound(res, await shop.setPrice(req.params.id, req.body.price)),
  )

  app.post('/products/:id/orders', async (req, res) => {
    const sale = await shop.buy(req.params.id)
    res.status(STATUS_OF_SALE[sale.outcome]).json(sale)
  })

  // The shop has no accounts: every attempt that the guards let through succeeds.
  app.post('/login', requireFields('body', { user: TEXT }), ...shop.loginGuards, (req, res) =>
    res.json({ welcome: req.body.user }),
  )

  if (shop.metrics) app.get('/metrics', shop.metrics)

  return app.use((error, req, res, next) => {
    if (!(error instanceof HoldfastError)) return next(error)
    // With a result, the write did happen, and the client must not repeat it.
    res.status(503).json({ error: error.code, result: error.result })
  })
}

/** Serves a shop's logic over HTTP on loopback. Port 0 picks a free one. */
export async function serve(shop, port = 0) {
  const server = createApp(shop).listen(port, '127.0.0.1')
  await once(server, 'listening')
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server[Symbol.asyncDispose]() }
}
