import { cacheLoader, encodePath, getJSON } from '../api/client.js';
import { allSamplesParams } from '../api/samples.js';
import { buildLink, buildLinkWithParams, getCurrentRoute, getRouteParam } from '../app/router.js';
import { renderConsumerTable } from '../connections/consumers.js';
import { createMessageBrowser } from '../messages/browser.js';
import { publishToQueue } from '../messages/publish.js';
import { bindQueue, renderBindingTable } from '../routing/bindings.js';
import { formatBytes, formatCount, formatDuration, formatPlural, formatRate } from '../text/format.js';
import {
  renderButton,
  renderEmptyState,
  renderFieldTable,
  renderHeading,
  renderNameLink,
  renderNotice,
  renderPanel,
  renderStats,
  renderTabs,
  renderTags,
} from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderTrafficCharts } from '../ui/traffic_charts.js';
import { deleteQueue, moveMessages, purgeQueue, redriveMessages } from './actions.js';
import { getQueueLabels, renderQueueHealth } from './columns.js';
import { diagnoseQueue } from './diagnosis.js';

/** @import { Binding, Queue } from '../api/types.js' */

/**
 * @param {string} name
 * @returns {import('../app/pages.js').View}
 */
export function createQueueView(name) {
  const messageBrowser = createMessageBrowser(name);
  const loadBindings = cacheLoader(10_000, () =>
    getJSON(encodePath`api/queues/${getCurrentRoute().vhost}/${name}/bindings`),
  );
  return {
    async load() {
      /** @type {Queue} */
      const queue = await getJSON(encodePath`api/queues/${getCurrentRoute().vhost}/${name}`, allSamplesParams);
      /** @type {[Binding[], void]} */
      const [bindings] = await Promise.all([loadBindings(), messageBrowser.load(queue)]);
      return () => [
        renderHeader(queue),
        renderDiagnosis(queue, messageBrowser.hasDeadLetters()),
        renderQueueStats(queue),
        renderTrafficCharts(queue, queue.message_stats),
        renderTabs({
          messages: ['Messages', () => messageBrowser.render(queue)],
          consumers: ['Consumers', () => h('section.panel', {}, renderConsumers(queue)), queue.consumers],
          bindings: [
            'Bindings',
            () =>
              renderPanel(
                'Routes to this queue',
                renderBindingTable(bindings),
                renderButton('Bind', () => bindQueue(name), 'small'),
              ),
            bindings.length,
          ],
          settings: ['Settings', () => renderSettings(queue)],
        }),
      ];
    },
  };
}

/** @param {Queue} queue */
function renderHeader(queue) {
  const { name, owner_pid_details: owner } = queue;
  return renderHeading({
    title: name,
    parent: ['queues', 'Queues'],
    description: [
      renderQueueHealth(queue),
      renderTags([queue.durable && 'durable', ...getQueueLabels(queue)]),
      owner && [' of ', renderNameLink('connections', owner.name)],
    ],
    actions: [
      renderButton('Publish', () => publishToQueue(name), 'primary'),
      renderButton('Move', () => moveMessages(name)),
      renderButton('Redrive', () => redriveMessages(name)),
      renderButton('Purge', () => purgeQueue(name), 'danger'),
      renderButton('Delete', () => deleteQueue(name), 'danger'),
    ],
  });
}

/**
 * @param {Queue} queue
 * @param {boolean} hasDeadLetters
 */
function renderDiagnosis(queue, hasDeadLetters) {
  const { severity, label, advice, tab } = diagnoseQueue(queue);
  if (hasDeadLetters && queue.consumers === 0 && queue.messages_ready > 0) {
    return renderNotice(
      'warning',
      'Dead letters.',
      'Each message below says where and why it died. Once the cause is fixed, send them back.',
      renderButton('Redrive them', () => redriveMessages(queue.name), 'small'),
    );
  }
  return (
    advice &&
    renderNotice(
      severity,
      `${label}.`,
      advice,
      tab &&
        tab !== getRouteParam('tab') &&
        h('a.button.small', { href: buildLinkWithParams({ tab }), onclick: scrollToTabs }, `See the ${tab}`),
    )
  );
}

function scrollToTabs() {
  document.querySelector('.tabs')?.scrollIntoView({ block: 'center' });
}

/** @param {Queue} queue */
function renderQueueStats(queue) {
  const { redeliver_details: redelivered, dead_letter: deadLetterCount } = queue.message_stats;
  return renderStats([
    ['Ready', formatCount(queue.messages_ready), formatBytes(queue.message_bytes_ready)],
    ['Unacked', formatCount(queue.messages_unacknowledged), `${formatRate(redelivered.rate)} redelivered`],
    ['Delayed', formatCount(queue.messages_delayed), 'with retries'],
    ['Oldest', queue.messages_ready > 0 ? formatDuration(queue.oldest_message_age * 1000) : '–', 'of those ready'],
    ['Consumers', formatCount(queue.consumers), formatPlural(queue.message_stats.ack, 'ack')],
    ['Dead-lettered', formatCount(deadLetterCount), 'since the start'],
  ]);
}

/** @param {Queue} queue */
function renderConsumers({ consumer_details: consumers = [] }) {
  return consumers.length
    ? renderConsumerTable(consumers, 'queue')
    : renderEmptyState('No consumers', 'AMQP consumers, and polls and streams over HTTP, show here.');
}

/** @param {Queue} queue */
function renderSettings(queue) {
  return h(
    'div.two-columns',
    {},
    renderPanel('Arguments', renderFieldTable(queue.arguments)),
    renderPanel(
      'Policy',
      renderFieldTable(queue.effective_policy_definition, 'No policy matches this queue.'),
      queue.policy && h('a.user-text', { href: buildLink('policies') }, queue.policy),
    ),
  );
}
