// The exchanges and bindings of a virtual host, indexed for rendering.

import { cacheLoader, encodePath, getJSON } from '../api/client.js';
import { getCurrentRoute } from '../app/router.js';

/** @import { Binding, Exchange } from '../api/types.js' */

/**
 * An edge of the graph: all bindings from one exchange to one destination, or the link to its alternate exchange.
 * @typedef {{name: string, toExchange: boolean, bindings: Binding[], alternate?: boolean}} Branch
 */

/**
 * @typedef {object} Graph
 * @property {Map<string, Exchange>} exchanges
 * @property {Map<string, Branch[]>} branches by source exchange
 * @property {Map<string, number>} depths message count by queue name, for the 500 largest queues
 */

/** @returns {() => Promise<Graph>} */
export function createGraphLoader() {
  const loadTopology = cacheLoader(15_000, async () => {
    const [exchanges, bindings] = await Promise.all([
      getJSON(encodePath`api/exchanges/${getCurrentRoute().vhost}`, { columns: 'name,type,alternate_exchange' }),
      getJSON(encodePath`api/bindings/${getCurrentRoute().vhost}`, {
        columns: 'source,destination,destination_type,routing_key,arguments',
      }),
    ]);
    return indexTopology(exchanges, bindings);
  });
  return async () => {
    const largestQueuesParams = {
      page: 1,
      page_size: 500,
      sort: 'messages',
      sort_reverse: 'true',
      columns: 'name,messages',
    };
    const [topology, { items }] = await Promise.all([
      loadTopology(),
      getJSON(encodePath`api/queues/${getCurrentRoute().vhost}`, largestQueuesParams),
    ]);
    return {
      ...topology,
      depths: new Map(
        items.map((/** @type {{name: string, messages: number}} */ queue) => [queue.name, queue.messages]),
      ),
    };
  };
}

/**
 * @param {Exchange[]} exchanges
 * @param {Binding[]} bindings
 */
function indexTopology(exchanges, bindings) {
  const bySource = Map.groupBy(bindings, (binding) => binding.source);
  const branches = new Map(
    exchanges.map(({ name, alternate_exchange: alternate }) => {
      const groups = Map.groupBy(
        bySource.get(name) ?? [],
        (binding) => `${binding.destination_type} ${binding.destination}`,
      );
      /** @type {Branch[]} */
      const outgoing = [...groups.values()].map((group) => ({
        name: group[0].destination,
        toExchange: group[0].destination_type === 'exchange',
        bindings: group,
      }));
      if (alternate !== undefined) outgoing.push({ name: alternate, toExchange: true, bindings: [], alternate: true });
      return [name, outgoing];
    }),
  );
  return { exchanges: new Map(exchanges.map((exchange) => [exchange.name, exchange])), branches };
}

/**
 * Returns root exchanges from which every exchange with a binding is reachable: those with no inbound edge, then one
 * per remaining cycle. The default exchange is excluded.
 * @param {Graph} graph
 */
export function findRoots({ branches }) {
  const getDestinationExchanges = (/** @type {string} */ name) =>
    (branches.get(name) ?? []).filter((branch) => branch.toExchange).map((branch) => branch.name);
  const sourceExchanges = [...branches.keys()].filter((name) => name && branches.get(name)?.length);
  const destinationExchanges = new Set(sourceExchanges.flatMap(getDestinationExchanges));
  const visited = new Set();
  return [...sourceExchanges.filter((name) => !destinationExchanges.has(name)), ...sourceExchanges].filter((root) => {
    if (visited.has(root)) return false;
    const reachable = new Set([root]);
    for (const name of reachable) {
      visited.add(name);
      getDestinationExchanges(name)
        .filter((next) => !visited.has(next))
        .forEach((next) => reachable.add(next));
    }
    return true;
  });
}
