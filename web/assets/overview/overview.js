import { getJSON } from '../api/client.js';
import { allSamplesParams, buildGaugeSeries } from '../api/samples.js';
import { hasTag } from '../app/session_context.js';
import { renderUnreachableNotice } from '../cluster/cluster.js';
import { formatBytes, formatCount, formatDuration, formatPlural, formatRate } from '../text/format.js';
import { renderChart } from '../ui/chart.js';
import { renderHeading, renderStats } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderTrafficCharts } from '../ui/traffic_charts.js';
import { renderGettingStarted } from './getting_started.js';
import { loadCandidateQueues, renderUnhealthyQueues } from './unhealthy_queues.js';

/** @import { BrokerNode, Cluster, Overview, Queue } from '../api/types.js' */

/** @returns {import('../app/pages.js').View} */
export function createOverviewView() {
  return {
    async load(sessionContext) {
      /** @type {[Overview, BrokerNode[], Cluster | false, Queue[]]} */
      const [overview, [node], cluster, queues] = await Promise.all([
        getJSON('api/overview', allSamplesParams),
        hasTag(sessionContext, 'monitoring') ? getJSON('api/nodes', allSamplesParams) : [],
        hasTag(sessionContext, 'monitoring') && getJSON('api/cluster'),
        loadCandidateQueues(),
      ]);
      const version = `Sett ${overview.product_version}`;
      return () => [
        renderHeading({
          title: 'Overview',
          description: ['All virtual hosts', overview.node, version, node && `up ${formatDuration(node.uptime)}`]
            .filter(Boolean)
            .join(' · '),
        }),
        cluster && renderUnreachableNotice(cluster),
        renderTotals(overview),
        overview.object_totals.queues === 0
          ? renderGettingStarted(sessionContext.user.name)
          : renderUnhealthyQueues(queues),
        renderTrafficCharts(overview.queue_totals, overview.message_stats),
        node && renderResourceCharts(node),
      ];
    },
  };
}

/** @param {Overview} overview */
function renderTotals({ queue_totals: depth, message_stats: messageStats, object_totals: objects }) {
  const unroutableRate = messageStats.drop_unroutable_details.rate;
  return renderStats([
    ['Ready', formatCount(depth.messages_ready), `in ${formatPlural(objects.queues, 'queue')}`],
    ['Unacked', formatCount(depth.messages_unacknowledged), formatPlural(objects.consumers, 'consumer')],
    [
      'Published',
      formatRate(messageStats.publish_details.rate),
      h('span', { class: unroutableRate > 0 && 'warning' }, `${formatRate(unroutableRate)} unroutable`),
    ],
    [
      'Delivered',
      formatRate(messageStats.deliver_get_details.rate),
      `${formatRate(messageStats.redeliver_details.rate)} redelivered`,
    ],
    [
      'Dead-lettered',
      formatRate(messageStats.dead_letter_details.rate),
      `${formatCount(messageStats.dead_letter)} in all`,
    ],
    ['Connections', formatCount(objects.connections), formatPlural(objects.channels, 'channel')],
  ]);
}

/** @param {BrokerNode} node */
function renderResourceCharts(node) {
  const chartOptions = { format: formatBytes, base: 1024 };
  return h(
    'div.two-columns',
    {},
    renderChart('Memory', [buildGaugeSeries('Used', node.mem_used, node.mem_used_details)], {
      ...chartOptions,
      note: node.mem_limit > 0 ? `alarm at ${formatBytes(node.mem_limit)}` : 'no limit',
    }),
    renderChart('Disk', [buildGaugeSeries('Free', node.disk_free, node.disk_free_details)], {
      ...chartOptions,
      note: `${formatBytes(node.disk_used)} of data, alarm at ${formatBytes(node.disk_free_limit)} free`,
    }),
  );
}
