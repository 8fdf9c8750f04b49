// JSON parsing and formatting without the precision loss of JavaScript numbers.

const rawJSON = /** @type {JSON & {rawJSON(text: string): object}} */ (JSON).rawJSON;

/**
 * Parses JSON. An integer beyond 2^53 becomes a raw value, which JSON.stringify writes back exactly.
 * @param {string} text
 * @returns {any}
 */
export function parseLosslessJSON(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source = '' } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? rawJSON(source) : value,
  );
}

/** @param {string} text */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const maxIndentDepth = 40;

/**
 * Splits text, which is valid JSON or a prefix of it, into indented tokens. Strings and numbers keep their source text.
 * @param {string} text
 * @returns {{kind: string, text: string}[]} kind is '' for punctuation
 */
export function tokenizePrettyJSON(text) {
  let depth = 0;
  const startLine = (/** @type {number} */ depthDelta) => {
    depth += depthDelta;
    return `\n${'  '.repeat(Math.min(depth, maxIndentDepth))}`;
  };
  const tokens = text.matchAll(/("(?:[^"\\]|\\.)*"?)(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|([^\s{}[\],]+)/g);
  return [...tokens].map(([token, string, colon, literal]) => {
    if (colon) return { kind: 'key', text: `${string}: ` };
    if (string || literal) return { kind: string ? 'string' : 'literal', text: token };
    if (token === '{' || token === '[') return { kind: '', text: token + startLine(1) };
    if (token === '}' || token === ']') return { kind: '', text: startLine(-1) + token };
    return { kind: '', text: token === ',' ? token + startLine(0) : token.replace(/\s/g, '') };
  });
}
