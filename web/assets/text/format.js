// Formats numbers, times and errors for display.

const integerFormat = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const compactFormat = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} [n] */
export const formatCount = (n = 0) => integerFormat.format(n);

/**
 * Formats n in compact notation: 12,345 becomes 12.3K.
 * @param {number} n
 */
export const formatCompact = (n) => compactFormat.format(n);

/** @param {number} [n] */
export const formatRate = (n = 0) => `${n >= 100 ? formatCount(n) : Number(n.toFixed(n < 0.1 ? 2 : 1))}/s`;

/**
 * @param {number} n
 * @param {string} singular
 * @param {string} [plural]
 */
export const formatPlural = (n, singular, plural = `${singular}s`) =>
  `${formatCount(n)} ${n === 1 ? singular : plural}`;

/** @param {number} [n] */
export function formatBytes(n = 0) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  const scaled = n / 1024 ** power;
  return `${scaled >= 100 ? Math.round(scaled) : Number(scaled.toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/**
 * Formats durationMs in the largest unit of which it has at least 2.
 * @param {number} durationMs
 */
export function formatDuration(durationMs) {
  const seconds = Math.max(0, Math.round(durationMs / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {number | string} time */
export function formatRelativeTime(time) {
  const offsetMs = new Date(time).getTime() - Date.now();
  return offsetMs > 5000 ? `in ${formatDuration(offsetMs)}` : `${formatDuration(-offsetMs)} ago`;
}

/** @param {number | string} time */
export const formatTime = (time) => new Date(time).toLocaleTimeString('en-GB');

/** @param {number | string} time */
export const formatDateTime = (time) =>
  new Date(time).toLocaleString('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });

/**
 * Formats the message of error as a sentence: capitalized (except the user name guest), with final punctuation.
 * @param {unknown} error
 */
export function formatError(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^(?!guest)[a-z]/, (first) => first.toUpperCase()).replace(/[^.?!]$/, '$&.');
}
