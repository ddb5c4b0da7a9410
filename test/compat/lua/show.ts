// A reply hides most of a Lua value: fractions, nils, fields, all results but the first. This spells it all out.
// Tables are shown in the order of `pairs`. The sign of a NaN depends on the processor, so it is left out.
const SHOW = `
  local function show(value, depth)
    if value ~= value then return 'nan' end
    if type(value) == 'number' then return string.format('%.17g', value) end
    if type(value) == 'string' then return '"' .. value:gsub('%-nan', 'nan') .. '"' end
    if type(value) == 'boolean' then return tostring(value) end
    if type(value) ~= 'table' or depth > 20 then return type(value) end
    local parts = {}
    for key, item in pairs(value) do parts[#parts + 1] = show(key, depth + 1) .. '=' .. show(item, depth + 1) end
    return '{' .. table.concat(parts, ' ') .. '}'
  end
  local function showAll(...)
    local parts = {}
    for i = 1, select('#', ...) do parts[i] = show(select(i, ...), 0) end
    return table.concat(parts, ', ')
  end`.replaceAll(/\n\s*/g, ' ')

/** A script that returns a description of all that `script` returns or throws. Line numbers stay as they are. */
export function showing(script) {
  return `${SHOW} return showAll(pcall(function(...) ${script}\nend))`
}
