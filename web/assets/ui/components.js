// Stateless components that all views share.

import { buildLink, buildLinkWithParams, getRouteParam } from '../app/router.js';
import { formatCount, formatDateTime, formatRelativeTime } from '../text/format.js';
import { formatValue } from '../text/key_value.js';
import { h } from './dom.js';
import { renderIcon } from './icons.js';

/** @import { Renderable } from './dom.js' */
/** @typedef {'success' | 'warning' | 'error' | 'neutral'} Severity */

/**
 * @param {object} options
 * @param {Renderable} options.title
 * @param {[page: string, label: string]} [options.parent] the list view that the breadcrumb links to
 * @param {Renderable} [options.description]
 * @param {Renderable} [options.actions]
 */
export function renderHeading({ title, parent, description, actions }) {
  return h(
    'header.heading',
    {},
    h(
      'div',
      {},
      parent && h('a.breadcrumb', { href: buildLink(parent[0]) }, parent[1]),
      h('h1.user-text', {}, title),
      description && h('p.description', {}, description),
    ),
    h('div.actions', {}, actions),
  );
}

/**
 * @param {string} label
 * @param {() => unknown} onClick
 * @param {'primary' | 'danger' | 'small' | 'small danger'} [variant]
 */
export function renderButton(label, onClick, variant) {
  return h('button.button', { type: 'button', class: variant, onclick: () => void onClick() }, label);
}

/**
 * Renders a link styled as a button. It is disabled if href is false.
 * @param {string} label
 * @param {string | false} href
 */
export function renderLinkButton(label, href) {
  return h('a.button.small', { href, role: 'link', 'aria-disabled': !href && 'true' }, label);
}

/**
 * @param {Renderable} title
 * @param {Renderable} content
 * @param {Renderable} [actions]
 */
export function renderPanel(title, content, actions) {
  return h('section.panel', {}, h('header', {}, h('h2', {}, title), h('div.actions', {}, actions)), content);
}

/**
 * @param {string} title
 * @param {Renderable} [explanation]
 * @param {Renderable} [action]
 */
export function renderEmptyState(title, explanation, action) {
  return h('div.empty-state', {}, h('strong', {}, title), explanation && h('p', {}, explanation), action);
}

/**
 * @param {Severity} severity
 * @param {string} title
 * @param {Renderable} text
 * @param {Renderable} [action]
 */
export function renderNotice(severity, title, text, action) {
  return h(
    'div.notice',
    { class: severity },
    renderIcon('alert'),
    h('p', {}, h('strong', {}, title), ' ', text),
    action,
  );
}

/**
 * @param {Severity} severity
 * @param {string} label
 */
export const renderStatus = (severity, label) => h('span.status', { class: severity }, label);

/** @param {(string | false | null | undefined)[]} labels */
export const renderTags = (labels) => labels.filter(Boolean).map((label) => h('span.tag', {}, label));

/**
 * Renders format(n), dimmed if n is 0.
 * @param {number} [n]
 * @param {(n: number) => string} [format]
 */
export const renderNumber = (n = 0, format = formatCount) => h('span', { class: n === 0 && 'dimmed' }, format(n));

/** @param {number | string} time */
export const renderRelativeTime = (time) => h('time', { title: formatDateTime(time) }, formatRelativeTime(time));

/**
 * @param {string} page
 * @param {string} name
 * @param {string} [vhost]
 */
export const renderNameLink = (page, name, vhost) => h('a.user-text', { href: buildLink(page, name, { vhost }) }, name);

/** @param {[label: string, value: Renderable, note?: Renderable][]} items */
export function renderStats(items) {
  return h(
    'dl.stats',
    {},
    items.map(([label, value, note]) =>
      h('div', {}, h('dt', {}, label), h('dd', {}, value), note && h('dd.note', {}, note)),
    ),
  );
}

/**
 * Renders label and value pairs, omitting those whose value is falsy and not 0.
 * @param {[label: string, value: Renderable][]} properties
 */
export function renderPropertyList(properties) {
  return h(
    'dl.property-list',
    {},
    properties
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => h('div', { key: label }, h('dt.user-text', {}, label), h('dd.user-text', {}, value))),
  );
}

/**
 * @param {Record<string, unknown> | undefined} table
 * @param {string} [placeholder]
 */
export function renderFieldTable(table = {}, placeholder = 'None') {
  const entries = Object.entries(table);
  return entries.length
    ? renderPropertyList(
        entries.map(([name, value]) => [
          name,
          h('code', { class: value instanceof Object && 'nested' }, formatValue(value, 2)),
        ]),
      )
    : h('p.placeholder', {}, placeholder);
}

/**
 * Returns the ID that the route parameter tab selects, or ids[0] by default.
 * @param {string[]} ids
 */
export const getSelectedTab = (ids) => ids.find((id) => id === getRouteParam('tab')) ?? ids[0];

/** @param {Record<string, [label: string, content: () => Renderable, itemCount?: number]>} tabsByID */
export function renderTabs(tabsByID) {
  const selectedID = getSelectedTab(Object.keys(tabsByID));
  return [
    h(
      'nav.tabs',
      { 'aria-label': 'Sections' },
      Object.entries(tabsByID).map(([id, [label, , itemCount]]) =>
        h(
          'a',
          { href: buildLinkWithParams({ tab: id }), 'aria-current': id === selectedID && 'page' },
          label,
          itemCount !== undefined && h('span.tag', {}, formatCount(itemCount)),
        ),
      ),
    ),
    h('div.stack', { key: selectedID }, tabsByID[selectedID][1]()),
  ];
}
