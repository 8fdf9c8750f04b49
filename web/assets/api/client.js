// The HTTP client. Paths are relative, so that the console also works under a reverse proxy's path prefix.

import { buildQueryString, getCurrentRoute } from '../app/router.js';
import { parseLosslessJSON } from '../text/json.js';
import { getCredential } from './credential.js';

/** @import { Params } from '../app/router.js' */

const readTimeoutMs = 20_000;
let mutationCount = 0;

export class ApiError extends Error {
  /**
   * @param {number} status the HTTP status, or 0 if no response was received
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Returns error.status for an ApiError, and undefined for any other error.
 * @param {unknown} error
 */
export const getErrorStatus = (error) => (error instanceof ApiError ? error.status : undefined);

/**
 * Template tag that percent-encodes each interpolated name as one path segment.
 * @param {TemplateStringsArray} literals
 * @param {string[]} names
 */
export function encodePath(literals, ...names) {
  // A browser normalizes dot segments even when they are percent-encoded, so the request would target another resource.
  const dotSegment = names.find((name) => name === '.' || name === '..');
  if (dotSegment)
    throw new Error(`a browser cannot put the name “${dotSegment}” in a URL; use the sett command for it`);
  return String.raw(literals, ...names.map(encodeURIComponent));
}

/**
 * Sends an authenticated request, and throws an ApiError unless the status is 2xx. For a v1/ endpoint, params.vhost
 * defaults to the virtual host of the current route.
 * @param {string} endpoint
 * @param {Params} params
 * @param {RequestInit} init
 */
export async function sendRequest(endpoint, params, init) {
  const url =
    endpoint + buildQueryString(endpoint.startsWith('v1/') ? { vhost: getCurrentRoute().vhost, ...params } : params);
  // X-Requested-With tells the broker not to trigger the browser's native authentication dialog.
  const headers = { Authorization: `Bearer ${getCredential()?.token}`, 'X-Requested-With': 'console', ...init.headers };
  const response = await fetch(url, { ...init, headers, cache: 'no-store' }).catch(throwNetworkError);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(
    response.status,
    problem.detail ?? problem.reason ?? `the broker's address answered ${response.status}`,
  );
}

/** @returns {never} */
function throwNetworkError() {
  throw new ApiError(0, 'the broker did not answer');
}

/**
 * @param {Response} response
 * @returns {Promise<any>}
 */
async function readJSON(response) {
  return parseLosslessJSON((await response.text().catch(throwNetworkError)) || 'null');
}

/**
 * @param {string} endpoint
 * @param {Params} [params]
 */
export async function getJSON(endpoint, params = {}) {
  return readJSON(await sendRequest(endpoint, params, { signal: AbortSignal.timeout(readTimeoutMs) }));
}

/**
 * Sends a POST request that has no side effects, so cached loaders stay valid.
 * @param {string} endpoint
 * @param {object} body
 */
export async function postQuery(endpoint, body) {
  return readJSON(
    await sendRequest(
      endpoint,
      {},
      { method: 'POST', body: JSON.stringify(body), signal: AbortSignal.timeout(readTimeoutMs) },
    ),
  );
}

/**
 * Sends a request that changes broker state, and invalidates all cached loaders.
 * @param {'PUT' | 'POST' | 'DELETE'} method
 * @param {string} endpoint
 * @param {object} [body] encoded as JSON, unless it is a Blob
 * @param {{params?: Params, headers?: Record<string, string>}} [options]
 */
export async function sendMutation(method, endpoint, body, { params = {}, headers } = {}) {
  const init = { method, headers, body: body instanceof Blob ? body : JSON.stringify(body) };
  return readJSON(await sendRequest(endpoint, params, init).finally(() => mutationCount++));
}

/**
 * Caches the result of load until it is older than maxAgeMs or this tab calls sendMutation.
 * @template T
 * @param {number} maxAgeMs
 * @param {() => Promise<T>} load
 */
export function cacheLoader(maxAgeMs, load) {
  /** @type {{value: T, loadedAt: number, mutationCount: number} | undefined} */
  let entry;
  return async () => {
    if (entry?.mutationCount !== mutationCount || Date.now() - entry.loadedAt > maxAgeMs)
      entry = { mutationCount, loadedAt: Date.now(), value: await load() };
    return entry.value;
  };
}
