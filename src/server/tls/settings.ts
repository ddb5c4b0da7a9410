import {
  booleanSetting,
  enumSetting,
  integerSetting,
  type Setting,
  stringSetting,
} from '../../engine/settings/setting.js'

/** Setting a path again reads the file again, which is how a renewed certificate is put to use. */
const path = (name: string) => stringSetting(name, '', { isVolatile: true })

export const tlsPort = integerSetting('tls-port', 0, { max: 65_535, immutable: true, isMutableInRedis: true })
export const tlsReplication = booleanSetting('tls-replication', false)
export const tlsCluster = booleanSetting('tls-cluster', false)
export const authClients = enumSetting('tls-auth-clients', 'yes', ['no', 'yes', 'optional'])

export const certFile = path('tls-cert-file')
export const keyFile = path('tls-key-file')
export const keyPassphrase = stringSetting('tls-key-file-pass', '')
export const clientCertFile = path('tls-client-cert-file')
export const clientKeyFile = path('tls-client-key-file')
export const clientKeyPassphrase = stringSetting('tls-client-key-file-pass', '')
export const caFile = path('tls-ca-cert-file')
export const caFolder = path('tls-ca-cert-dir')
export const dhParamsFile = path('tls-dh-params-file')

export const protocols = stringSetting('tls-protocols', '')
export const ciphers = stringSetting('tls-ciphers', '')
export const cipherSuites = stringSetting('tls-ciphersuites', '')
export const prefersServerCiphers = booleanSetting('tls-prefer-server-ciphers', false)
export const resumesSessions = booleanSetting('tls-session-caching', true)
export const sessionTimeout = integerSetting('tls-session-cache-timeout', 300)

export const tlsSettings: readonly Setting[] = [
  ...[tlsPort, tlsReplication, tlsCluster, authClients],
  ...[certFile, keyFile, keyPassphrase, clientCertFile, clientKeyFile, clientKeyPassphrase],
  ...[caFile, caFolder, dhParamsFile, protocols, ciphers, cipherSuites, prefersServerCiphers],
  ...[resumesSessions, sessionTimeout],
]
