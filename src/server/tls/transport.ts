import { createServer, isIP, type Socket } from 'node:net'
import { connect, Server as TlsServer, type TLSSocket } from 'node:tls'
import type { Engine } from '../../engine/engine.js'
import { maxclients } from '../../engine/settings/general.js'
import { SettingError } from '../../engine/settings/setting.js'
import { type Address, formatAddress, type Link, type Listener, type Network } from '../network/network.js'
import { listenOn, SERVER_OPTIONS, SocketLink } from '../network/tcp.js'
import { type Credentials, loadCredentials } from './credentials.js'
import { authClients } from './settings.js'

const HANDSHAKE_MS = 10_000
/** Even a full server shakes hands with a few, to tell them that it is full. */
const FEWEST_HANDSHAKES = 8

type Demand = 'yes' | 'optional' | 'no'

interface Handshake {
  socket: Socket
  accept(link: Link): void
}

const endsOf = ({ localAddress, localPort, remoteAddress, remotePort }: Socket) =>
  `${localAddress} ${localPort} ${remoteAddress} ${remotePort}`

/** A server's TLS: its credentials, which CONFIG SET can replace, and networks that speak it. */
export class TlsTransport {
  /** For clients, who need a certificate as `tls-auth-clients` says. */
  readonly forClients = this.networkOf(() => this.engine.settings.get(authClients))
  /** For other nodes, which always need one. */
  readonly forNodes = this.networkOf(() => 'yes')
  private credentials: Credentials
  /** They listen on no port: each is handed its sockets. */
  private readonly acceptors = new Map<Demand, TlsServer>()
  /** By the two ends of their connections, oldest first. */
  private readonly handshakes = new Map<string, Handshake>()

  /** Throws a `SettingError` if the directives cannot be honoured. */
  constructor(
    private readonly engine: Engine,
    private readonly tcp: Network,
  ) {
    if (!tcp.adopt) throw new SettingError('TLS needs real sockets, which this network does not have')
    this.credentials = loadCredentials(engine.settings)
  }

  /** Reads the files again. Gives the function that puts them to use for new connections. */
  reload(): () => void {
    const credentials = loadCredentials(this.engine.settings)
    return () => {
      this.credentials = credentials
      this.acceptors.clear()
    }
  }

  /** A handshake holds a file as a client does, so the oldest give way when `maxclients` is near. */
  makeRoom(): void {
    const { settings, sessions } = this.engine
    const room = Math.max(settings.get(maxclients) - sessions.size, FEWEST_HANDSHAKES)
    for (const [ends, { socket }] of this.handshakes) {
      if (this.handshakes.size <= room) return
      this.handshakes.delete(ends)
      socket.destroy()
    }
  }

  close(): void {
    for (const { socket } of this.handshakes.values()) socket.destroy()
    this.handshakes.clear()
  }

  private networkOf(demand: () => Demand): Network {
    return {
      listen: (address, accept): Promise<Listener> =>
        listenOn(
          createServer(SERVER_OPTIONS, (socket) => this.shakeHands({ socket, accept }, demand())),
          address,
        ),
      dial: (address) => this.dial(address),
    }
  }

  private dial(address: Address): Link {
    const socket = connect({
      ...address,
      secureContext: this.credentials.client,
      servername: isIP(address.host) ? undefined : address.host,
      rejectUnauthorized: true,
      // As in Redis, the authority alone vouches for a node: nodes dial each other by addresses that they learn.
      checkServerIdentity: () => undefined,
    })
    return new SocketLink(socket.setNoDelay(), address)
  }

  private shakeHands(handshake: Handshake, demand: Demand): void {
    const ends = endsOf(handshake.socket)
    this.handshakes.set(ends, handshake)
    handshake.socket.on(
      'close',
      () => this.handshakes.get(ends) === handshake && this.handshakes.delete(ends),
    )
    this.acceptorFor(demand).emit('connection', handshake.socket)
    this.makeRoom()
  }

  private acceptorFor(demand: Demand): TlsServer {
    let acceptor = this.acceptors.get(demand)
    if (acceptor) return acceptor
    const options = {
      ...SERVER_OPTIONS,
      ...this.credentials.server,
      handshakeTimeout: HANDSHAKE_MS,
      requestCert: demand !== 'no',
      // `admit` refuses in its place, and can say why.
      rejectUnauthorized: false,
    }
    acceptor = new TlsServer(options, (socket) => this.admit(socket, demand))
    acceptor.on('tlsClientError', (error, socket) => this.refuse(socket, error.message))
    this.acceptors.set(demand, acceptor)
    return acceptor
  }

  private admit(socket: TLSSocket, demand: Demand): void {
    const ends = endsOf(socket)
    const handshake = this.handshakes.get(ends)
    if (handshake === undefined) return void socket.destroy()
    // Node calls any resumed session of TLS 1.3 authorized, even one that began with no certificate.
    if (socket.getPeerX509Certificate() === undefined) {
      if (demand === 'yes') return this.refuse(socket, 'it has no certificate')
    } else if (!socket.authorized) return this.refuse(socket, String(socket.authorizationError))
    this.handshakes.delete(ends)
    socket.disableRenegotiation()
    // A TLS socket stays open after an error in its protocol.
    socket.on('error', () => socket.destroy())
    handshake.accept(this.tcp.adopt!(socket))
  }

  private refuse(socket: TLSSocket, reason: string): void {
    const { remoteAddress: host, remotePort: port = 0 } = socket
    const peer = host ? formatAddress({ host, port }) : 'a client'
    this.engine.log('verbose', `No TLS connection with ${peer}: ${reason.trim()}`)
    socket.destroy()
  }
}
