import { buildLinkWithParams, getRouteParam } from '../app/router.js';
import { h } from './dom.js';

/** @import { Renderable } from './dom.js' */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: T) => Renderable} renderCell
 * @property {string} [className] any of `number`, `state`, `row-actions`, `shrink` (minimum width), `grow` (takes the
 *   remaining width) and `desktop-only` (hidden below 720px)
 * @property {string} [sort] the API field to sort by
 */

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} getKey
 * @param {Column<T>[]} columns
 */
export function renderTable(rows, getKey, columns) {
  return h(
    'div.table-container',
    {},
    h(
      'table',
      {},
      h('thead', {}, h('tr', {}, columns.map(renderHeaderCell))),
      h(
        'tbody',
        {},
        rows.map((row) =>
          h(
            'tr',
            { key: getKey(row) },
            columns.map(({ renderCell, className }) => h('td', { class: className }, renderCell(row))),
          ),
        ),
      ),
    ),
  );
}

/**
 * The route has `sort=FIELD` for ascending order, or `sort=-FIELD` for descending order.
 * @param {Column<any>} column
 */
function renderHeaderCell({ label, className, sort }) {
  if (!sort)
    return h(
      'th',
      { class: className, scope: 'col' },
      h('span', { class: className === 'row-actions' && 'visually-hidden' }, label),
    );
  const currentSort = getRouteParam('sort') || 'name';
  const [initialSort, reversedSort] = className?.includes('number') ? [`-${sort}`, sort] : [sort, `-${sort}`];
  const direction = (currentSort === sort && 'ascending') || (currentSort === `-${sort}` && 'descending');
  return h(
    'th',
    { class: className, scope: 'col', 'aria-sort': direction },
    h(
      'a',
      { href: buildLinkWithParams({ sort: currentSort === initialSort ? reversedSort : initialSort, page: '' }) },
      label,
    ),
  );
}
