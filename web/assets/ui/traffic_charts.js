import { buildGaugeSeries, buildRateSeries } from '../api/samples.js';
import { formatCompact, formatCount, formatRate } from '../text/format.js';
import { renderChart } from './chart.js';
import { h } from './dom.js';

/** @import { QueueDepth, MessageStats } from '../api/types.js' */

/**
 * Renders the backlog and rate charts of one queue, or of the totals of all queues.
 * @param {QueueDepth} depth
 * @param {MessageStats} messageStats
 */
export function renderTrafficCharts(depth, messageStats) {
  return h(
    'div.two-columns',
    {},
    renderChart(
      'Backlog',
      [
        buildGaugeSeries('Ready', depth.messages_ready, depth.messages_ready_details),
        buildGaugeSeries('Unacked', depth.messages_unacknowledged, depth.messages_unacknowledged_details),
      ],
      { format: formatCount, formatAxis: formatCompact },
    ),
    renderChart(
      'Rates',
      [
        buildRateSeries('In', messageStats.publish_details),
        buildRateSeries('Delivered', messageStats.deliver_get_details),
        buildRateSeries('Acked', messageStats.ack_details),
      ],
      { format: formatRate, formatAxis: formatCompact },
    ),
  );
}
