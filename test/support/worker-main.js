// The child's side of `startWorkers`.
let methods = {
  async start(context) {
    const { default: create } = await import(process.argv[2])
    methods = await create(context)
  },
}

process.on('disconnect', () => process.exit())
process.on('message', async ({ id, method, args }) => {
  try {
    process.send({ id, value: await methods[method](...args) })
  } catch (error) {
    process.send({ id, error: { message: error.message, code: error.code, stack: error.stack } })
  }
})
