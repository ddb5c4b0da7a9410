// The advisory lock lets several processes start at once.
const SCHEMA = `
  SELECT pg_advisory_xact_lock(hashtext('holdfast_shop'));
  CREATE SCHEMA IF NOT EXISTS holdfast_shop;
  CREATE TABLE IF NOT EXISTS holdfast_shop.products (
    id text PRIMARY KEY,
    name text NOT NULL,
    price integer NOT NULL,
    stock integer NOT NULL,
    fence bigint NOT NULL DEFAULT 0,
    changed_at timestamptz NOT NULL DEFAULT now()
  );
  CREATE TABLE IF NOT EXISTS holdfast_shop.orders (
    id serial PRIMARY KEY,
    product_id text NOT NULL REFERENCES holdfast_shop.products ON DELETE CASCADE
  );`

async function openPostgres(connectionString) {
  const { Pool } = await import('pg')
  const pool = new Pool({ connectionString })
  pool.on('error', (error) => console.error(`An idle database connection failed: ${error.message}`))
  await pool.query(SCHEMA)
  return pool
}

async function openPglite() {
  const { PGlite } = await import('@electric-sql/pglite')
  const pglite = await PGlite.create()
  await pglite.exec(SCHEMA)
  return pglite
}

/** The shop's queries, on PostgreSQL if there is a URL, and otherwise on PGlite, a PostgreSQL inside this process. */
export async function openDatabase(url) {
  const connection = await (url ? openPostgres(url) : openPglite())
  const rows = async (sql, ...values) => (await connection.query(sql, values)).rows
  const row = async (sql, ...values) => (await rows(sql, ...values))[0]

  return {
    connection,

    product: (id) => row('SELECT id, name, price, changed_at FROM holdfast_shop.products WHERE id = $1', id),

    productIds: async () => (await rows('SELECT id FROM holdfast_shop.products')).map(({ id }) => id),

    addProduct: ({ id, name, price, stock }) =>
      row(
        `INSERT INTO holdfast_shop.products (id, name, price, stock) VALUES ($1, $2, $3, $4)
         ON CONFLICT DO NOTHING RETURNING id`,
        id,
        name,
        price,
        stock,
      ),

    removeProducts: (ids) => rows('DELETE FROM holdfast_shop.products WHERE id = ANY($1)', ids),

    setPrice: (id, price) =>
      row(
        'UPDATE holdfast_shop.products SET price = $2, changed_at = now() WHERE id = $1 RETURNING id, price',
        id,
        price,
      ),

    // Leaving the token on the row shuts out every earlier holder of the lock, such as one that stalled.
    claimStock: (id, token) =>
      row(
        'UPDATE holdfast_shop.products SET fence = GREATEST(fence, $2) WHERE id = $1 RETURNING stock',
        id,
        token,
      ),

    recordSale: (id, stockLeft, token) =>
      row(
        `WITH sold AS (UPDATE holdfast_shop.products SET stock = $2 WHERE id = $1 AND fence = $3 RETURNING id)
         INSERT INTO holdfast_shop.orders (product_id) SELECT id FROM sold RETURNING id`,
        id,
        stockLeft,
        token,
      ),

    countOrders: async (id) =>
      (await row('SELECT count(*)::integer FROM holdfast_shop.orders WHERE product_id = $1', id)).count,

    close: () => (url ? connection.end() : connection.close()),
  }
}
