import { getJSON } from '../api/client.js';
import { buildLink } from '../app/router.js';
import { buildQueueColumns } from '../queues/columns.js';
import { diagnoseQueue, diagnosisSampleParams } from '../queues/diagnosis.js';
import { formatCount } from '../text/format.js';
import { renderPanel } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderTable } from '../ui/table.js';

/** @import { Queue } from '../api/types.js' */

const candidateLimit = 100;
const maxRows = 6;

/** @param {Queue} queue */
const getQueueKey = (queue) => JSON.stringify([queue.vhost, queue.name]);

/**
 * @param {string} sort
 * @returns {Promise<Queue[]>}
 */
async function loadTopQueues(sort) {
  return (
    await getJSON('api/queues', {
      ...diagnosisSampleParams,
      page: 1,
      page_size: candidateLimit,
      sort,
      sort_reverse: 'true',
    })
  ).items;
}

/** Loads the top candidateLimit queues by message count and by oldest message age, across all virtual hosts. */
export async function loadCandidateQueues() {
  const largest = await loadTopQueues('messages');
  if (!largest[candidateLimit - 1]?.messages) return largest; // all remaining queues are empty
  const queues = [...largest, ...(await loadTopQueues('oldest_message_age'))];
  return [...new Map(queues.map((queue) => [getQueueKey(queue), queue])).values()];
}

/**
 * Lists the queues whose diagnosis has severity error or warning, errors first.
 * @param {Queue[]} queues
 */
export function renderUnhealthyQueues(queues) {
  const filterBySeverity = (/** @type {string} */ severity) =>
    queues.filter((queue) => diagnoseQueue(queue).severity === severity);
  const unhealthy = [...filterBySeverity('error'), ...filterBySeverity('warning')];
  const allQueuesLink = h('a', { href: buildLink('queues', '', { sort: '-messages_ready' }) }, 'All queues');
  if (unhealthy.length === 0)
    return renderPanel(h('span.status.success', {}, 'No queue looks stuck'), undefined, allQueuesLink);
  const columns = buildQueueColumns().map((column) => ({ ...column, sort: undefined }));
  return renderPanel(
    [
      'Needs attention',
      unhealthy.length > maxRows && h('small', {}, `the worst ${maxRows} of at least ${formatCount(unhealthy.length)}`),
    ],
    renderTable(unhealthy.slice(0, maxRows), getQueueKey, columns),
    allQueuesLink,
  );
}
