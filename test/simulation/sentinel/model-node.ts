import { OK, ReplyError, status } from '../../../src/engine/resp/reply.js'

/** As much of a data node as a sentinel can see: its role, its INFO and the hello channel. */
export class ModelNode {
  isUp = true
  primaryPort = undefined
  priority = 100
  offset = 0
  linkDownSince = undefined
  hasSynced = true
  isLoading = false
  subscribers = new Set()
  boots = 0

  constructor(world, port) {
    this.world = world
    this.port = port
  }

  get isLinkUp() {
    const primary = this.world.hosts.get(this.primaryPort)
    return this.isUp && primary?.isUp === true && !this.world.separates(this.port, primary.port)
  }

  start() {
    this.isUp = true
    this.boots++
  }

  serve([name, ...args], connection) {
    if (name === 'PING') return this.isLoading ? new ReplyError('LOADING the dataset') : status('PONG')
    if (name === 'INFO') return this.info()
    if (name === 'SUBSCRIBE') this.subscribers.add(connection)
    if (name === 'PUBLISH') for (const each of this.subscribers) each.answer(['message', ...args])
    if (name === 'SLAVEOF') this.follow(args[0] === 'NO' ? undefined : Number(args[1]))
    if (name === 'CLIENT' && args[0] === 'KILL') this.world.dropClients(this, connection)
    return OK
  }

  follow(port) {
    this.primaryPort = port
    this.linkDownSince = undefined
  }

  info() {
    const { now, nodes } = this.world
    const lines = [`run_id:${this.port}-${this.boots}`, `role:${this.primaryPort ? 'slave' : 'master'}`]
    if (this.primaryPort) {
      this.linkDownSince = this.isLinkUp ? undefined : (this.linkDownSince ?? now)
      const downSeconds = this.hasSynced ? Math.floor((now - this.linkDownSince) / 1000) : -1
      lines.push(
        `master_host:127.0.0.1\r\nmaster_port:${this.primaryPort}`,
        this.isLinkUp
          ? 'master_link_status:up'
          : `master_link_status:down\r\nmaster_link_down_since_seconds:${downSeconds}`,
        `slave_priority:${this.priority}\r\nslave_repl_offset:${this.offset}`,
      )
    }
    const replicas = nodes.filter((node) => node.primaryPort === this.port && node.isLinkUp)
    return [
      ...lines,
      ...replicas.map(({ port }, i) => `slave${i}:ip=127.0.0.1,port=${port},state=online`),
    ].join('\r\n')
  }
}
