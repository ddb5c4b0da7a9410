import { resolve } from 'node:path'
import {
  booleanSetting,
  enumSetting,
  integerSetting,
  type Setting,
  SettingError,
  stringSetting,
} from '../engine/settings/setting.js'
import { toBytes, toText } from './config/directive.js'

export const LOG_LEVELS = ['debug', 'verbose', 'notice', 'warning', 'nothing'] as const

/** The folder of every file that the server writes, as an absolute path. Empty in an engine that keeps no files. */
export const dir: Setting<string> = {
  name: 'dir',
  initial: '',
  immutable: true,
  isMutableInRedis: true,
  isProtected: true,
  parse(text) {
    if (text === '') throw new SettingError('argument must be the path of a folder')
    return resolve(toText(text))
  },
  format: toBytes,
}

/** A leading `-` marks an address that may be missing on this machine. */
export const bind: Setting<readonly string[]> = {
  name: 'bind',
  initial: ['127.0.0.1', '-::1'],
  immutable: true,
  isMutableInRedis: true,
  multiArgument: true,
  parse(text) {
    const hosts = text.split(' ').filter((host) => host !== '')
    if (!hosts.every((host) => /^-?[\w.:%*-]+$/.test(host))) {
      throw new SettingError('arguments must be addresses, separated by spaces')
    }
    return hosts
  },
  format: (hosts) => hosts.join(' '),
}

export const unixSocketPermissions: Setting<number> = {
  name: 'unixsocketperm',
  initial: 0,
  immutable: true,
  parse(text) {
    if (!/^0?[0-7]{1,3}$/.test(text)) throw new SettingError('argument must be an octal mode, such as 700')
    return parseInt(text, 8)
  },
  format: (mode) => mode.toString(8),
}

export const port = integerSetting('port', 0, { max: 65_535, immutable: true, isMutableInRedis: true })
export const unixSocket = stringSetting('unixsocket', '', { immutable: true })
export const protectedMode = booleanSetting('protected-mode', true)
export const tcpKeepalive = integerSetting('tcp-keepalive', 300, { min: 0, max: 2 ** 31 - 1 })
export const logLevel = enumSetting('loglevel', 'notice', LOG_LEVELS)
export const logFile = stringSetting('logfile', '', { immutable: true })
export const aclFile = stringSetting('aclfile', '', { immutable: true })
export const pidFile = stringSetting('pidfile', '', { immutable: true })

const STOP_FLAGS = ['default', 'save', 'nosave', 'now', 'force']

function stopFlags(name: string): Setting<readonly string[]> {
  return {
    name,
    initial: ['default'],
    multiArgument: true,
    parse(text) {
      const flags = text.toLowerCase().split(' ')
      if (!flags.every((flag) => STOP_FLAGS.includes(flag))) {
        throw new SettingError(`argument(s) must be one of the following: ${STOP_FLAGS.join(', ')}`)
      }
      if (flags.includes('save') && flags.includes('nosave')) {
        throw new SettingError("shutdown options SAVE and NOSAVE can't be used simultaneously")
      }
      const chosen = STOP_FLAGS.filter((flag) => flag !== 'default' && flags.includes(flag))
      return chosen.length > 0 ? chosen : ['default']
    },
    format: (flags) => flags.join(' '),
  }
}

export const shutdownOnSigint = stopFlags('shutdown-on-sigint')
export const shutdownOnSigterm = stopFlags('shutdown-on-sigterm')

export const serverSettings: readonly Setting[] = [
  dir,
  bind,
  port,
  unixSocket,
  unixSocketPermissions,
  protectedMode,
  tcpKeepalive,
  logLevel,
  logFile,
  pidFile,
  aclFile,
  shutdownOnSigint,
  shutdownOnSigterm,
]
