/** @param {string} base64 */
export function decodeBase64(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {string} text */
export function encodeBase64(text) {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(''));
}

/**
 * Decodes bytes, or returns undefined if they are not printable UTF-8.
 * @param {Uint8Array} bytes
 */
export function decodePrintableText(bytes) {
  const text = new TextDecoder().decode(bytes);
  return /\uFFFD|[^\P{Cc}\t\n\r]/u.test(text) ? undefined : text;
}

/**
 * Formats bytes as offset, hex and ASCII columns, like hexdump -C.
 * @param {Uint8Array} bytes
 */
export function formatHexDump(bytes) {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += 16) {
    const row = [...bytes.subarray(offset, offset + 16)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    const ascii = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${offset.toString(16).padStart(8, '0')}  ${hex.padEnd(47)}  ${ascii}`);
  }
  return lines.join('\n');
}
