import { getCurrentRoute } from '../app/router.js';
import { formatDuration, formatRate } from '../text/format.js';
import { renderNameLink, renderNumber, renderStatus, renderTags } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { diagnoseQueue } from './diagnosis.js';

/** @import { Queue } from '../api/types.js' */

/**
 * Returns a label for each property of queue that differs from a default durable classic queue.
 * @param {Queue} queue
 */
export const getQueueLabels = (queue) => [
  queue.type !== 'classic' && queue.type,
  !queue.durable && 'transient',
  queue.exclusive && 'exclusive',
  queue.auto_delete && 'auto-delete',
];

/** @param {Queue} queue */
export function renderQueueHealth(queue) {
  const { severity, label } = diagnoseQueue(queue);
  return renderStatus(severity, label);
}

/** @returns {import('../ui/table.js').Column<Queue>[]} */
export function buildQueueColumns() {
  /**
   * @param {string} label
   * @param {'publish_details' | 'deliver_get_details'} name
   */
  const buildRateColumn = (label, name) => ({
    label,
    className: 'number desktop-only',
    sort: `message_stats.${name}.rate`,
    renderCell: (/** @type {Queue} */ queue) => renderNumber(queue.message_stats[name].rate, formatRate),
  });
  return [
    {
      label: 'Queue',
      className: 'grow',
      sort: 'name',
      renderCell: (queue) => [
        renderNameLink('queues', queue.name, queue.vhost),
        renderTags([queue.vhost !== getCurrentRoute().vhost && `in ${queue.vhost}`]),
        h('span.desktop-only', {}, renderTags(getQueueLabels(queue))),
      ],
    },
    { label: 'State', className: 'state', renderCell: renderQueueHealth },
    {
      label: 'Ready',
      className: 'number',
      sort: 'messages_ready',
      renderCell: (queue) => renderNumber(queue.messages_ready),
    },
    {
      label: 'Unacked',
      className: 'number desktop-only',
      sort: 'messages_unacknowledged',
      renderCell: (queue) => renderNumber(queue.messages_unacknowledged),
    },
    {
      label: 'Delayed',
      className: 'number desktop-only',
      sort: 'messages_delayed',
      renderCell: (queue) => renderNumber(queue.messages_delayed),
    },
    {
      label: 'Oldest',
      className: 'number desktop-only',
      sort: 'oldest_message_age',
      renderCell: (queue) => renderNumber(queue.oldest_message_age, (age) => (age ? formatDuration(age * 1000) : '–')),
    },
    {
      label: 'Consumers',
      className: 'number desktop-only',
      sort: 'consumers',
      renderCell: (queue) => renderNumber(queue.consumers),
    },
    buildRateColumn('In', 'publish_details'),
    buildRateColumn('Out', 'deliver_get_details'),
  ];
}
