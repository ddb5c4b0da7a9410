import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** A folder with two authorities, `ca` and `other-ca`, and what they signed. Each is NAME.crt and NAME.key. */
export function makeCertificates() {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-certificates-'))
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: folder, stdio: 'ignore' })
  const issue = (name, more = '') =>
    openssl(
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -out ${name}.crt -keyout ${name}.key${more}`,
    )
  const signedBy = (ca) => ` -CA ${ca}.crt -CAkey ${ca}.key -addext basicConstraints=CA:FALSE`
  issue('ca')
  issue('other-ca')
  for (const name of ['server', 'renewed'])
    issue(name, `${signedBy('ca')} -addext subjectAltName=IP:127.0.0.1`)
  issue('client', signedBy('ca'))
  issue('stranger', signedBy('other-ca'))
  openssl('pkey -in server.key -aes256 -passout pass:sesame -out locked.key')

  const path = (name) => join(folder, name)
  const read = (name) => readFileSync(path(name), 'utf8')
  return {
    folder,
    path,
    read,
    openssl,
    /** The directives of a server that shows this certificate. */
    directives: (name = 'server') => ({
      'tls-cert-file': path(`${name}.crt`),
      'tls-key-file': path(`${name}.key`),
      'tls-ca-cert-file': path('ca.crt'),
    }),
    /** The options of a client that shows this certificate, or none. */
    client: (name?) => ({
      ca: read('ca.crt'),
      ...(name && { cert: read(`${name}.crt`), key: read(`${name}.key`) }),
    }),
    remove: () => rmSync(folder, { recursive: true }),
  }
}
