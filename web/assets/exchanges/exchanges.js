import { encodePath } from '../api/client.js';
import { getCurrentRoute } from '../app/router.js';
import { getExchangeDisplayName } from '../routing/bindings.js';
import { formatRate } from '../text/format.js';
import {
  renderButton,
  renderEmptyState,
  renderHeading,
  renderNameLink,
  renderNumber,
  renderTags,
} from '../ui/components.js';
import { h } from '../ui/dom.js';
import { loadListPage, renderPagedList } from '../ui/paged_list.js';
import { renderTable } from '../ui/table.js';
import { declareExchange } from './actions.js';

/** @import { Exchange } from '../api/types.js' */

/**
 * Returns a label for each property of exchange that differs from a default durable exchange.
 * @param {Exchange} exchange
 */
export const getExchangeLabels = (exchange) => [
  !exchange.durable && 'transient',
  exchange.internal && 'internal',
  exchange.auto_delete && 'auto-delete',
];

/** @type {import('../ui/table.js').Column<Exchange>[]} */
const columns = [
  {
    label: 'Exchange',
    className: 'grow',
    sort: 'name',
    renderCell: (exchange) => [
      renderNameLink('exchanges', getExchangeDisplayName(exchange.name)),
      h('span.desktop-only', {}, renderTags(getExchangeLabels(exchange))),
    ],
  },
  { label: 'Type', className: 'state', sort: 'type', renderCell: (exchange) => exchange.type },
  {
    label: 'Alternate',
    className: 'desktop-only',
    renderCell: (exchange) =>
      exchange.alternate_exchange !== undefined &&
      renderNameLink('exchanges', getExchangeDisplayName(exchange.alternate_exchange)),
  },
  { label: 'Policy', className: 'desktop-only', renderCell: (exchange) => exchange.policy },
  {
    label: 'In',
    className: 'number',
    sort: 'message_stats.publish_in_details.rate',
    renderCell: (exchange) => renderNumber(exchange.message_stats.publish_in_details.rate, formatRate),
  },
  {
    label: 'Out',
    className: 'number desktop-only',
    sort: 'message_stats.publish_out_details.rate',
    renderCell: (exchange) => renderNumber(exchange.message_stats.publish_out_details.rate, formatRate),
  },
];

/** @returns {import('../app/pages.js').View} */
export function createExchangesView() {
  return {
    async load() {
      const page = await loadListPage(encodePath`api/exchanges/${getCurrentRoute().vhost}`);
      return () => [
        renderHeading({ title: 'Exchanges', actions: renderButton('New exchange', declareExchange, 'primary') }),
        renderPagedList(
          'exchanges',
          page,
          (exchanges) => renderTable(exchanges, (exchange) => exchange.name, columns),
          renderEmptyState('No exchanges'),
        ),
      ];
    },
  };
}
