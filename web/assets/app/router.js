// Hash-based routing. A route has the form #/PAGE/NAME?vhost=VHOST&...

import { requestRefresh, requestRender } from './event_bus.js';

/** @typedef {Record<string, string | number | undefined>} Params */

/** @returns {{page: string, name: string, vhost: string, query: URLSearchParams}} */
export function getCurrentRoute() {
  const [, page, name, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  return { page, name: decodeSegment(name), vhost: query.get('vhost') ?? '/', query };
}

/**
 * Percent-decodes text. Unlike decodeURIComponent, it does not throw on a malformed escape.
 * @param {string} text
 */
function decodeSegment(text) {
  return new URLSearchParams(`n=${text.replace(/[+&]/g, encodeURIComponent)}`).get('n') ?? '';
}

/**
 * Returns a query parameter of the current route, or '' if it is not set.
 * @param {string} name
 */
export function getRouteParam(name) {
  return getCurrentRoute().query.get(name) ?? '';
}

/**
 * Returns a query string with a leading `?`, omitting the params that are undefined or ''.
 * @param {Params} params
 */
export function buildQueryString(params) {
  const nonEmpty = Object.entries(params).filter(([, value]) => value !== undefined && value !== '');
  return nonEmpty.length ? `?${new URLSearchParams(nonEmpty.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * Returns the URL fragment of a view. params.vhost defaults to the current virtual host.
 * @param {string} page
 * @param {string} [name]
 * @param {Params} [params]
 */
export function buildLink(page, name = '', { vhost = getCurrentRoute().vhost, ...params } = {}) {
  return `#/${page}${name && `/${encodeURIComponent(name)}`}${buildQueryString({ vhost: vhost === '/' ? '' : vhost, ...params })}`;
}

/**
 * Returns the URL fragment of the current route, with overrides applied to its query parameters.
 * @param {Params} overrides
 */
export function buildLinkWithParams(overrides) {
  const { page, name, query } = getCurrentRoute();
  return buildLink(page, name, { ...Object.fromEntries(query), ...overrides });
}

/**
 * Applies overrides to the current route without adding a history entry, so it can be called on each keystroke.
 * @param {Params} overrides
 */
export function replaceParams(overrides) {
  history.replaceState(null, '', buildLinkWithParams(overrides));
  requestRender();
  requestRefresh();
}
