// The input format of headers and arguments: one `name = value` per line, or a JSON object.

import { isJSON, parseLosslessJSON } from './json.js';

/**
 * Parses text into a table. A value that is valid JSON is parsed as JSON; any other value is a string.
 * @param {string} text
 * @returns {Record<string, unknown>}
 */
export function parseKeyValues(text) {
  if (text.trim().startsWith('{')) return parseLosslessJSON(text.trim());
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const pairs = new Map();
  for (const line of lines) {
    const [, name, value] = /^("(?:[^"\\]|\\.)*"|[^=]+?)\s*=\s*(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`write “${line}” as name = value`);
    const key = name.startsWith('"') && isJSON(name) ? JSON.parse(name) : name;
    if (pairs.has(key)) throw new Error(`“${key}” is given twice`);
    pairs.set(key, isJSON(value) ? parseLosslessJSON(value) : value);
  }
  return Object.fromEntries(pairs);
}

/**
 * Formats value as JSON, but omits the quotes of a string that parseKeyValues would parse back unchanged.
 * @param {unknown} value
 * @param {number} [indent]
 */
export function formatValue(value, indent) {
  const isUnambiguous = typeof value === 'string' && /^\S(.*\S)?$/.test(value) && !isJSON(value);
  return isUnambiguous ? value : JSON.stringify(value, null, indent);
}

/**
 * Formats table as lines that parseKeyValues parses back to the same table.
 * @param {Record<string, unknown>} table
 */
export function formatKeyValueLines(table) {
  return Object.entries(table).map(
    ([name, value]) => `${/^[\w.-]+$/.test(name) ? name : JSON.stringify(name)} = ${formatValue(value)}`,
  );
}
