import { formatCount, formatDateTime } from '../text/format.js';
import { formatValue } from '../text/key_value.js';
import { renderNameLink } from '../ui/components.js';
import { h } from '../ui/dom.js';

/** @import { Message } from '../api/types.js' */

/** @typedef {{queue: string, reason: string, count?: unknown, time?: {$timestamp?: unknown}}} Death */

const reasonLabels = new Map([
  ['rejected', 'Rejected'],
  ['expired', 'Expired'],
  ['maxlen', 'Over the length limit'],
  ['delivery_limit', 'Over the delivery limit'],
]);

/**
 * Returns the x-death entries, newest first. They are validated because a publisher can set the header to any value.
 * @param {Message} message
 * @returns {Death[]}
 */
export function getDeaths({ headers }) {
  const history = headers?.['x-death'];
  return Array.isArray(history)
    ? history.filter((death) => typeof death?.queue === 'string' && typeof death.reason === 'string')
    : [];
}

/** @param {Death} death */
export const formatDeathReason = (death) => reasonLabels.get(death.reason) ?? formatValue(death.reason);

/** @param {Death[]} deaths */
export function renderDeathHistory(deaths) {
  return h(
    'ol.death-history',
    {},
    deaths.map((death) =>
      h(
        'li',
        {},
        h('b', {}, formatDeathReason(death)),
        ' in ',
        renderNameLink('queues', death.queue),
        typeof death.count === 'number' && death.count > 1 && `, ${formatCount(death.count)} times`,
        typeof death.time?.$timestamp === 'number' && h('small', {}, formatDateTime(death.time.$timestamp * 1000)),
      ),
    ),
  );
}
