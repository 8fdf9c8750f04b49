import { encodePath, getJSON } from '../api/client.js';
import { allSamplesParams, buildRateSeries } from '../api/samples.js';
import { buildLink, getCurrentRoute } from '../app/router.js';
import { publishToExchange } from '../messages/publish.js';
import { bindFromExchange, renderBindingTable } from '../routing/bindings.js';
import { createGraphLoader } from '../routing/graph.js';
import { createRoutingGraph } from '../routing/routing_graph.js';
import { loadTrace, renderTracer } from '../routing/tracer.js';
import { formatCompact, formatPlural, formatRate } from '../text/format.js';
import { renderChart } from '../ui/chart.js';
import {
  renderButton,
  renderEmptyState,
  renderFieldTable,
  renderHeading,
  renderPanel,
  renderTabs,
  renderTags,
} from '../ui/components.js';
import { h } from '../ui/dom.js';
import { deleteExchange } from './actions.js';
import { getExchangeLabels } from './exchanges.js';
import { createWatcher } from './watch.js';

/** @import { Exchange } from '../api/types.js' */

/**
 * @param {string} name
 * @returns {import('../app/pages.js').View}
 */
export function createExchangeView(name) {
  const loadGraph = createGraphLoader();
  const renderGraph = createRoutingGraph();
  const watcher = createWatcher(name);
  return {
    close: watcher.stop,
    async load() {
      /** @type {Exchange} */
      const exchange = await getJSON(encodePath`api/exchanges/${getCurrentRoute().vhost}/${name}`, allSamplesParams);
      const [graph, traceResult] = await Promise.all([loadGraph(), loadTrace(name)]);
      watcher.resume();
      const branches = graph.branches.get(exchange.name) ?? [];
      const inboundBindings = [...graph.branches.values()]
        .flat()
        .filter((branch) => branch.toExchange && branch.name === name)
        .flatMap((branch) => branch.bindings);
      const renderRoutes = () => [
        h(
          'section.panel',
          {},
          renderTracer(traceResult),
          branches.length > 0
            ? renderGraph(graph, [exchange.name], traceResult.trace)
            : renderEmptyState('Nothing is bound', 'Whatever is published here reaches no queue.'),
        ),
        inboundBindings.length > 0 && renderPanel('Routes to this exchange', renderBindingTable(inboundBindings)),
      ];
      return () => [
        renderHeader(exchange, branches.flatMap((branch) => branch.bindings).length),
        renderRateChart(exchange),
        renderTabs({
          routes: ['Routes', renderRoutes],
          ...(exchange.name && { watch: ['Watch', () => watcher.render(exchange)] }),
          settings: [
            'Settings',
            () =>
              renderPanel(
                'Arguments',
                renderFieldTable(exchange.arguments),
                exchange.policy && ['Policy', h('a.user-text', { href: buildLink('policies') }, exchange.policy)],
              ),
          ],
        }),
      ];
    },
  };
}

/**
 * @param {Exchange} exchange
 * @param {number} bindingCount
 */
function renderHeader(exchange, bindingCount) {
  const { name, messages_delayed: delayedCount } = exchange;
  return renderHeading({
    title: getCurrentRoute().name,
    parent: ['exchanges', 'Exchanges'],
    description: [
      formatPlural(bindingCount, 'binding'),
      delayedCount ? ` · holds ${formatPlural(delayedCount, 'delayed message')}` : '',
      renderTags([exchange.type, exchange.durable && 'durable', ...getExchangeLabels(exchange)]),
    ],
    actions: [
      !exchange.internal && renderButton('Publish', () => publishToExchange(getCurrentRoute().name), 'primary'),
      name && renderButton('Bind', () => bindFromExchange(name)),
      name &&
        !name.startsWith('amq.') &&
        renderButton('Delete', () => deleteExchange(exchange, bindingCount), 'danger'),
    ],
  });
}

/** @param {Exchange} exchange */
function renderRateChart({ message_stats: messageStats }) {
  const seriesList = [
    buildRateSeries('Published', messageStats.publish_in_details),
    buildRateSeries('To queues', messageStats.publish_out_details),
  ];
  return h(
    'div.compact-chart',
    {},
    renderChart('Rates', seriesList, { format: formatRate, formatAxis: formatCompact }),
  );
}
