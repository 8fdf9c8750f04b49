import { encodePath, getJSON } from '../api/client.js';
import { allSamplesParams, buildRateSeries } from '../api/samples.js';
import { formatBytes, formatDateTime, formatRate } from '../text/format.js';
import { renderChart } from '../ui/chart.js';
import {
  renderButton,
  renderEmptyState,
  renderFieldTable,
  renderHeading,
  renderNumber,
  renderPanel,
  renderPropertyList,
  renderTabs,
  renderTags,
} from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderTable } from '../ui/table.js';
import { closeConnection } from './close.js';
import { formatByteRate, renderConnectionState } from './connections.js';
import { renderConsumerTable } from './consumers.js';

/** @import { Channel, Connection, Consumer } from '../api/types.js' */

/** @type {import('../ui/table.js').Column<Channel>[]} */
const channelColumns = [
  {
    label: 'Channel',
    className: 'grow',
    renderCell: (channel) => [
      channel.number,
      renderTags([channel.confirm && 'confirms', channel.transactional && 'transactions']),
    ],
  },
  { label: 'Consumers', className: 'number', renderCell: (channel) => renderNumber(channel.consumer_count) },
  { label: 'Unacked', className: 'number', renderCell: (channel) => renderNumber(channel.messages_unacknowledged) },
  {
    label: 'Prefetch',
    className: 'number desktop-only',
    renderCell: (channel) => renderNumber(channel.prefetch_count),
  },
  {
    label: 'Published',
    className: 'number desktop-only',
    renderCell: (channel) => renderNumber(channel.message_stats.publish_details.rate, formatRate),
  },
  {
    label: 'Delivered',
    className: 'number desktop-only',
    renderCell: (channel) => renderNumber(channel.message_stats.deliver_get_details.rate, formatRate),
  },
  {
    label: 'Acked',
    className: 'number desktop-only',
    renderCell: (channel) => renderNumber(channel.message_stats.ack_details.rate, formatRate),
  },
];

/**
 * @param {string} name
 * @returns {import('../app/pages.js').View}
 */
export function createConnectionView(name) {
  return {
    async load() {
      /** @type {Connection} */
      const connection = await getJSON(encodePath`api/connections/${name}`, allSamplesParams);
      /** @type {[Channel[], Consumer[]]} */
      const [channels, vhostConsumers] = await Promise.all([
        getJSON(encodePath`api/connections/${name}/channels`),
        getJSON(encodePath`api/consumers/${connection.vhost}`),
      ]);
      const consumers = vhostConsumers.filter((consumer) => consumer.channel_details.connection_name === name);
      const seriesList = [
        buildRateSeries('From client', connection.recv_oct_details),
        buildRateSeries('To client', connection.send_oct_details),
      ];
      return () => [
        renderHeading({
          title: connection.user_provided_name || name,
          parent: ['connections', 'Connections'],
          description: [renderConnectionState(connection), renderTags([connection.user, connection.ssl && 'TLS'])],
          actions: renderButton('Close', () => closeConnection(name), 'danger'),
        }),
        h(
          'div.compact-chart',
          {},
          renderChart('Traffic', seriesList, { format: formatByteRate, formatAxis: formatBytes, base: 1024 }),
        ),
        renderTabs({
          channels: [
            'Channels',
            () =>
              h(
                'section.panel',
                {},
                channels.length
                  ? renderTable(channels, (channel) => String(channel.number), channelColumns)
                  : renderEmptyState('No channels'),
              ),
            channels.length,
          ],
          consumers: [
            'Consumers',
            () =>
              h(
                'section.panel',
                {},
                consumers.length ? renderConsumerTable(consumers, 'connection') : renderEmptyState('No consumers'),
              ),
            consumers.length,
          ],
          client: ['Client', () => renderClientDetails(connection)],
        }),
      ];
    },
  };
}

/** @param {Connection} connection */
function renderClientDetails(connection) {
  return h(
    'div.two-columns',
    {},
    renderPanel(
      'Connection',
      renderPropertyList([
        ['Addresses', connection.name],
        ['Virtual host', connection.vhost],
        ['Connected', formatDateTime(connection.connected_at)],
        ['Heartbeat', connection.timeout ? `${connection.timeout} s` : 'off'],
        ['Largest frame', formatBytes(connection.frame_max)],
      ]),
    ),
    renderPanel('What the client says of itself', renderFieldTable(connection.client_properties)),
  );
}
