import { buildLink } from '../app/router.js';
import { formatCount } from '../text/format.js';
import { renderButton, renderNameLink, renderNumber, renderStatus, renderTags } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderTable } from '../ui/table.js';
import { closeConnection } from './close.js';

/** @import { Consumer } from '../api/types.js' */
/** @typedef {import('../ui/table.js').Column<Consumer>} Column */

const maxRows = 200;

/**
 * @param {Consumer[]} consumers
 * @param {'queue' | 'connection'} parentType the type of the object that all consumers belong to
 */
export function renderConsumerTable(consumers, parentType) {
  /** @type {Column[]} */
  const columns = [
    {
      label: 'Consumer',
      className: 'grow',
      renderCell: (consumer) => [
        h('span.user-text', {}, consumer.consumer_tag || 'HTTP'),
        renderTags([consumer.exclusive && 'exclusive', !consumer.ack_required && 'auto-ack']),
      ],
    },
    parentType === 'queue'
      ? { label: 'Connection', className: 'desktop-only', renderCell: renderConnectionLink }
      : {
          label: 'Queue',
          renderCell: (consumer) => renderNameLink('queues', consumer.queue.name, consumer.queue.vhost),
        },
    { label: 'State', className: 'state desktop-only', renderCell: renderConsumerState },
    { label: 'Unacked', className: 'number', renderCell: (consumer) => renderNumber(consumer.messages_unacknowledged) },
    {
      label: 'Prefetch',
      className: 'number',
      renderCell: (consumer) => (consumer.prefetch_count ? formatCount(consumer.prefetch_count) : 'no limit'),
    },
    {
      label: 'Actions',
      className: 'row-actions',
      renderCell: ({ channel_details: { connection_name: name } }) =>
        parentType === 'queue' && name && renderButton('Disconnect', () => closeConnection(name), 'small'),
    },
  ];
  // With more than maxRows consumers, list those with the most unacknowledged messages.
  const visibleConsumers =
    consumers.length > maxRows
      ? consumers.toSorted((a, b) => b.messages_unacknowledged - a.messages_unacknowledged).slice(0, maxRows)
      : consumers;
  return [
    renderTable(
      visibleConsumers,
      (consumer) => JSON.stringify([consumer.channel_details, consumer.consumer_tag]),
      columns,
    ),
    visibleConsumers !== consumers &&
      h('footer', {}, `The ${maxRows} of ${formatCount(consumers.length)} that hold the most messages`),
  ];
}

/** @param {Consumer} consumer */
function renderConnectionLink({ channel_details: { connection_name: name, number, user } }) {
  return [
    name && h('a', { href: buildLink('connections', name) }, name.split(' ')[0]),
    renderTags([name && `channel ${number}`, user]),
  ];
}

/** @param {Consumer} consumer */
function renderConsumerState(consumer) {
  if (!consumer.active) return renderStatus('neutral', 'Standing by');
  return consumer.prefetch_count > 0 && consumer.messages_unacknowledged >= consumer.prefetch_count
    ? renderStatus('warning', 'At its prefetch')
    : renderStatus('success', 'Active');
}
