/** Whether to believe what this address forwards. Hop 0 is the socket's peer. */
export type Trust = (address: string, hop: number) => boolean

/** Longer than any real chain of proxies. The address is reserved for documentation. */
export const STRANGERS = Array<string>(32).fill('192.0.2.1')

export const trustsAnyone = (trust: Trust) => STRANGERS.every((address, hop) => trust(address, hop))
