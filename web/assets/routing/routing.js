import { buildLink, getRouteParam, replaceParams } from '../app/router.js';
import { renderEmptyState, renderHeading } from '../ui/components.js';
import { getInputValue, h } from '../ui/dom.js';
import { renderSelect } from '../ui/fields.js';
import { getExchangeDisplayName } from './bindings.js';
import { createGraphLoader, findRoots } from './graph.js';
import { createRoutingGraph } from './routing_graph.js';
import { loadTrace, renderTracer } from './tracer.js';

/** @returns {import('../app/pages.js').View} */
export function createRoutingView() {
  const loadGraph = createGraphLoader();
  const renderGraph = createRoutingGraph();
  return {
    async load() {
      const graph = await loadGraph();
      const roots = findRoots(graph);
      const sourceExchange =
        [...graph.exchanges.keys()].find((name) => getExchangeDisplayName(name) === getRouteParam('from')) ??
        roots[0] ??
        '';
      const traceResult = await loadTrace(sourceExchange);
      const onchange = (/** @type {Event} */ event) => replaceParams({ from: getInputValue(event) });
      const options = [...graph.exchanges.keys()].map(getExchangeDisplayName);
      return () => [
        renderHeading({ title: 'Routing', description: 'Every exchange with a binding, and where it leads.' }),
        h(
          'section.panel',
          {},
          renderTracer(
            traceResult,
            renderSelect('Publish to', 'from', options, { value: getExchangeDisplayName(sourceExchange), onchange }),
          ),
          roots.length > 0 || traceResult.trace
            ? renderGraph(graph, [...new Set([sourceExchange, ...roots])], traceResult.trace)
            : renderEmptyState(
                'No bindings yet',
                'The default exchange routes to each queue by its name.',
                h('a.button', { href: buildLink('exchanges') }, 'Choose an exchange to bind'),
              ),
        ),
      ];
    },
  };
}
