// A list with server-side search, sorting and pagination, controlled by the route parameters q, sort and page.

import { getErrorStatus, getJSON } from '../api/client.js';
import { buildLinkWithParams, getRouteParam, replaceParams } from '../app/router.js';
import { formatCount, formatError } from '../text/format.js';
import { renderEmptyState, renderLinkButton } from './components.js';
import { getInputValue, h } from './dom.js';
import { renderIcon } from './icons.js';

/** @import { Page } from '../api/types.js' */
/** @import { Renderable } from './dom.js' */

const pageSize = 50;

/**
 * @param {string} endpoint
 * @param {import('../app/router.js').Params} [extraParams]
 * @returns {Promise<Page<any>>}
 */
export async function loadListPage(endpoint, extraParams) {
  const sort = getRouteParam('sort');
  const search = getRouteParam('q');
  const page = Number(getRouteParam('page')) || 1;
  const pattern = /^\/(.+)\/$/.exec(search)?.[1];
  const params = {
    ...extraParams,
    page_size: pageSize,
    name: pattern ?? search,
    use_regex: String(Boolean(pattern)),
    sort: sort.replace(/^-/, ''),
    sort_reverse: String(sort.startsWith('-')),
  };
  /**
   * @param {unknown} error
   * @param {() => Promise<any>} fallback
   */
  const recoverFromBadRequest = (error, fallback) =>
    getErrorStatus(error) === 400 ? fallback() : Promise.reject(error);
  const loadFirstPage = () =>
    getJSON(endpoint, { ...params, page: 1 }).catch((error) =>
      // The search pattern is invalid. Return an empty page, so that the search box stays visible and can be corrected.
      recoverFromBadRequest(error, async () => ({
        items: [],
        page: 1,
        page_count: 0,
        filtered_count: 0,
        errorMessage: formatError(error),
      })),
    );
  // A page number above page_count gets status 400, which happens when the list shrinks. Fall back to page 1.
  return page === 1
    ? loadFirstPage()
    : getJSON(endpoint, { ...params, page }).catch((error) => recoverFromBadRequest(error, loadFirstPage));
}

/**
 * @template T
 * @param {string} pluralNoun
 * @param {Page<T> & {errorMessage?: string}} page
 * @param {(items: T[]) => Renderable} renderItems
 * @param {Renderable} emptyState
 */
export function renderPagedList(pluralNoun, page, renderItems, emptyState) {
  if (page.total_count === 0) return h('section.panel', {}, emptyState);
  return h(
    'section.panel',
    {},
    h('header', {}, renderSearchBox(pluralNoun), renderPager(page)),
    page.items.length
      ? renderItems(page.items)
      : renderEmptyState(
          `No ${pluralNoun} match`,
          page.errorMessage ?? 'Search by a part of the name, or by a /regular expression/.',
        ),
    page.page_count > 1 && h('footer', {}, renderPager(page)),
  );
}

/** @param {string} pluralNoun */
function renderSearchBox(pluralNoun) {
  return h(
    'label.search',
    {},
    renderIcon('search'),
    h('input', {
      type: 'search',
      name: 'q',
      value: getRouteParam('q'),
      placeholder: `Search ${pluralNoun}`,
      'aria-label': `Search ${pluralNoun}`,
      autocomplete: 'off',
      spellcheck: 'false',
      oninput: (/** @type {Event} */ event) => replaceParams({ q: getInputValue(event), page: '' }),
    }),
    h('kbd', { 'aria-hidden': 'true' }, '/'),
  );
}

/** @param {Page<unknown>} page */
function renderPager({ page, page_count: pageCount, filtered_count: matchCount, items }) {
  const offset = (page - 1) * pageSize;
  return h(
    'nav.pager',
    { 'aria-label': 'Pages' },
    h(
      'span',
      {},
      matchCount > 0 &&
        `${formatCount(offset + 1)}–${formatCount(offset + items.length)} of ${formatCount(matchCount)}`,
    ),
    pageCount > 1 && [
      renderLinkButton('Previous', page > 1 && buildLinkWithParams({ page: page - 1 })),
      renderLinkButton('Next', page < pageCount && buildLinkWithParams({ page: page + 1 })),
    ],
  );
}
