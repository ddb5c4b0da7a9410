/** The text of a script with the modules that it requires. See build/lua.js. */
declare module '*.lua' {
  const source: string
  export default source
}
