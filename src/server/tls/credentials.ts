import { constants, createPrivateKey, X509Certificate } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join, resolve } from 'node:path'
import {
  createSecureContext,
  DEFAULT_CIPHERS,
  type SecureContext,
  type SecureContextOptions,
  type SecureVersion,
} from 'node:tls'
import { type Setting, SettingError } from '../../engine/settings/setting.js'
import type { Settings } from '../../engine/settings/settings.js'
import { messageOf, toText } from '../config/directive.js'
import { dir } from '../settings.js'
import * as setting from './settings.js'

/** What the `tls-*` directives come to, with their files read and tried. */
export interface Credentials {
  server: SecureContextOptions
  client: SecureContext
}

const LARGEST_FILE = 16 * 1024 * 1024
const BYTE_ORDER_MARK = /^\ufeff/
const PEM_CERTIFICATE = /-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]*-----END \1-----/g

const VERSIONS = [
  ['TLSv1', constants.SSL_OP_NO_TLSv1],
  ['TLSv1.1', constants.SSL_OP_NO_TLSv1_1],
  ['TLSv1.2', constants.SSL_OP_NO_TLSv1_2],
  ['TLSv1.3', constants.SSL_OP_NO_TLSv1_3],
] as const satisfies readonly [SecureVersion, number][]

/** Throws a `SettingError` that names the directive at fault. */
export function loadCredentials(settings: Settings): Credentials {
  const own = identityOf(settings, setting.certFile, setting.keyFile, setting.keyPassphrase)
  const common: SecureContextOptions = {
    ca: authoritiesOf(settings),
    ciphers: ciphersOf(settings),
    ...versionsOf(settings),
  }
  const hasClientIdentity =
    settings.get(setting.clientCertFile) !== '' || settings.get(setting.clientKeyFile) !== ''
  const asClient = hasClientIdentity
    ? identityOf(settings, setting.clientCertFile, setting.clientKeyFile, setting.clientKeyPassphrase)
    : own
  const server: SecureContextOptions = {
    ...common,
    ...own,
    honorCipherOrder: settings.get(setting.prefersServerCiphers),
    sessionTimeout: settings.get(setting.sessionTimeout),
  }
  // Node resumes sessions by tickets alone.
  if (!settings.get(setting.resumesSessions)) server.secureOptions! |= constants.SSL_OP_NO_TICKET
  if (settings.get(setting.dhParamsFile) !== '') {
    server.dhparam = read(settings, setting.dhParamsFile)
    // Node skips what it cannot read in silence.
    if (!server.dhparam.includes('-----BEGIN DH PARAMETERS-----'))
      throw new SettingError(`cannot use ${setting.dhParamsFile.name}: it holds no PEM parameters`)
    blame(setting.dhParamsFile.name, () => createSecureContext(server))
  }
  return { server, client: createSecureContext({ ...common, ...asClient }) }
}

function blame<T>(name: string, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw new SettingError(`cannot use ${name}: ${messageOf(error)}`)
  }
}

function pathOf(settings: Settings, name: Setting<string>): string {
  return resolve(settings.get(dir), toText(settings.get(name)))
}

function read(settings: Settings, file: Setting<string>): string {
  if (settings.get(file) === '') throw new SettingError(`TLS needs ${file.name}`)
  return blame(file.name, () => readText(pathOf(settings, file)))
}

function readText(path: string): string {
  const stats = statSync(path)
  // CONFIG SET can name any path, and a pipe or a device would hang the server.
  if (!stats.isFile() || stats.size > LARGEST_FILE) throw new Error(`${path} is not a file of at most 16 MB`)
  return readFileSync(path, 'utf8').replace(BYTE_ORDER_MARK, '')
}

function identityOf(
  settings: Settings,
  certFile: Setting<string>,
  keyFile: Setting<string>,
  passphrase: Setting<string>,
): SecureContextOptions {
  const cert = read(settings, certFile)
  const certificate = blame(certFile.name, () => new X509Certificate(cert))
  const identity = { cert, key: read(settings, keyFile), passphrase: toText(settings.get(passphrase)) }
  const key = blame(`${keyFile.name} with ${passphrase.name}`, () => createPrivateKey(identity))
  // OpenSSL lets a key of another kind pass, and then fails every handshake.
  if (!certificate.checkPrivateKey(key))
    throw new SettingError(`${keyFile.name} is not the key of ${certFile.name}`)
  blame(certFile.name, () => createSecureContext(identity))
  return identity
}

/** Never Node's own list: a certificate from any public authority would then let its holder in. */
function authoritiesOf(settings: Settings): string[] {
  const { caFile, caFolder } = setting
  const found: string[] = []
  if (settings.get(caFile) !== '') found.push(...certificatesIn(caFile, [read(settings, caFile)]))
  if (settings.get(caFolder) !== '') {
    const texts = blame(caFolder.name, () => readFolder(pathOf(settings, caFolder)))
    found.push(...certificatesIn(caFolder, texts))
  }
  const verifiesPeers =
    settings.get(setting.authClients) !== 'no' ||
    settings.get(setting.tlsReplication) ||
    settings.get(setting.tlsCluster)
  if (found.length > 0 || !verifiesPeers) return found
  throw new SettingError(
    `${caFile.name} or ${caFolder.name} is needed, unless tls-auth-clients, tls-replication and tls-cluster are all no`,
  )
}

/** As in OpenSSL, only files that are named by their subject's hash are trusted. */
function readFolder(path: string): string[] {
  const names = readdirSync(path).filter((name) => /^[\da-f]{8}\.\d+$/.test(name))
  if (names.length === 0) throw new Error(`no file in ${path} is named by its hash; run openssl rehash on it`)
  return names
    .map((name) => join(path, name))
    .filter(existsSync)
    .map(readText)
}

/** Node skips whatever is no certificate in silence. */
function certificatesIn(source: Setting<string>, texts: string[]): string[] {
  const certificates = texts.flatMap((text) => text.match(PEM_CERTIFICATE) ?? [])
  if (certificates.length === 0)
    throw new SettingError(`cannot use ${source.name}: it holds no PEM certificate`)
  for (const certificate of certificates) blame(source.name, () => new X509Certificate(certificate))
  return certificates
}

function versionsOf(settings: Settings): SecureContextOptions {
  const words = (settings.get(setting.protocols) || 'TLSv1.2 TLSv1.3').toLowerCase().split(' ')
  const chosen = VERSIONS.filter(([name]) => words.includes(name.toLowerCase()))
  if (chosen.length < new Set(words).size) {
    throw new SettingError(`tls-protocols takes any of ${VERSIONS.map(([name]) => name).join(', ')}`)
  }
  const others = VERSIONS.filter((version) => !chosen.includes(version))
  return {
    minVersion: chosen[0]![0],
    maxVersion: chosen.at(-1)![0],
    secureOptions: others.reduce((options, [, option]) => options | option, 0),
  }
}

/** Node takes one list for all versions, and tells the suites of TLS 1.3 by their names. */
function ciphersOf(settings: Settings): string {
  const listOf = (name: Setting<string>, areSuites: boolean) => {
    const isOfKind = (cipher: string) => cipher.startsWith('TLS_') === areSuites
    const list = (settings.get(name) || DEFAULT_CIPHERS).split(':').filter(isOfKind).join(':')
    if (list === '') throw new SettingError(`${name.name} names no cipher of its versions of TLS`)
    if (settings.get(name) !== '') blame(name.name, () => createSecureContext({ ciphers: list }))
    return list
  }
  return `${listOf(setting.cipherSuites, true)}:${listOf(setting.ciphers, false)}`
}
