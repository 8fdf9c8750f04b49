import { encodePath } from '../api/client.js';
import { buildLink, getCurrentRoute } from '../app/router.js';
import { formatBytes } from '../text/format.js';
import {
  renderEmptyState,
  renderHeading,
  renderNumber,
  renderRelativeTime,
  renderStatus,
  renderTags,
} from '../ui/components.js';
import { h } from '../ui/dom.js';
import { loadListPage, renderPagedList } from '../ui/paged_list.js';
import { renderTable } from '../ui/table.js';

/** @import { Connection } from '../api/types.js' */

/** @param {number} n */
export const formatByteRate = (n) => `${formatBytes(n)}/s`;

/** @param {Connection} connection */
export const renderConnectionState = (connection) =>
  connection.state === 'blocked' ? renderStatus('error', 'Blocked') : renderStatus('success', 'Running');

/** @type {import('../ui/table.js').Column<Connection>[]} */
const columns = [
  {
    label: 'Client',
    className: 'grow',
    sort: 'name',
    renderCell: (connection) => [
      h('a.user-text', { href: buildLink('connections', connection.name) }, connection.name.split(' ')[0]),
      renderTags([connection.user_provided_name, connection.ssl && 'TLS']),
    ],
  },
  { label: 'User', sort: 'user', renderCell: (connection) => connection.user },
  { label: 'State', className: 'state', sort: 'state', renderCell: renderConnectionState },
  {
    label: 'Channels',
    className: 'number desktop-only',
    sort: 'channels',
    renderCell: (connection) => renderNumber(connection.channels),
  },
  {
    label: 'From client',
    className: 'number desktop-only',
    sort: 'recv_oct_details.rate',
    renderCell: (connection) => renderNumber(connection.recv_oct_details.rate, formatByteRate),
  },
  {
    label: 'To client',
    className: 'number desktop-only',
    sort: 'send_oct_details.rate',
    renderCell: (connection) => renderNumber(connection.send_oct_details.rate, formatByteRate),
  },
  {
    label: 'Connected',
    className: 'number desktop-only',
    sort: 'connected_at',
    renderCell: (connection) => renderRelativeTime(connection.connected_at),
  },
];

/** @returns {import('../app/pages.js').View} */
export function createConnectionsView() {
  return {
    async load() {
      const page = await loadListPage(encodePath`api/vhosts/${getCurrentRoute().vhost}/connections`, {
        by_client: 'true',
      });
      return () => [
        renderHeading({ title: 'Connections' }),
        renderPagedList(
          'connections',
          page,
          (connections) => renderTable(connections, (connection) => connection.name, columns),
          renderEmptyState(
            'No connections',
            'AMQP clients show here. Those that use HTTP show as consumers of their queues.',
          ),
        ),
      ];
    },
  };
}
