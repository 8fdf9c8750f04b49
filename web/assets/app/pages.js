import { createDefinitionsView } from '../admin/definitions.js';
import { createPoliciesView } from '../admin/policies.js';
import { createTokensView } from '../admin/tokens.js';
import { createUserView } from '../admin/user.js';
import { createUsersView } from '../admin/users.js';
import { createVHostsView } from '../admin/vhosts.js';
import { ApiError } from '../api/client.js';
import { createClusterView } from '../cluster/cluster.js';
import { createConnectionView } from '../connections/connection.js';
import { createConnectionsView } from '../connections/connections.js';
import { createExchangeView } from '../exchanges/exchange.js';
import { createExchangesView } from '../exchanges/exchanges.js';
import { createOverviewView } from '../overview/overview.js';
import { createQueueView } from '../queues/queue.js';
import { createQueuesView } from '../queues/queues.js';
import { createRoutingView } from '../routing/routing.js';

/** @import { Renderable } from '../ui/dom.js' */
/** @import { IconName } from '../ui/icons.js' */
/** @import { SessionContext, UserTag } from './session_context.js' */

/**
 * A view instance is reused until the page, name or vhost of the route changes.
 * @typedef {object} View
 * @property {(sessionContext: SessionContext) => Promise<() => Renderable>} load fetches the data, and returns a
 *   function that renders it
 * @property {() => void} [close]
 */

/**
 * @typedef {object} PageEntry
 * @property {IconName} id
 * @property {string} label
 * @property {() => View} createListView
 * @property {(name: string) => View} [createDetailView]
 * @property {UserTag} [requiredTag]
 */

/** @type {PageEntry[][]} the pages, grouped as in the navigation menu */
export const pageGroups = [
  [
    { id: 'overview', label: 'Overview', createListView: createOverviewView },
    { id: 'queues', label: 'Queues', createListView: createQueuesView, createDetailView: createQueueView },
    { id: 'exchanges', label: 'Exchanges', createListView: createExchangesView, createDetailView: createExchangeView },
    { id: 'routing', label: 'Routing', createListView: createRoutingView },
    {
      id: 'connections',
      label: 'Connections',
      createListView: createConnectionsView,
      createDetailView: createConnectionView,
    },
    { id: 'cluster', label: 'Cluster', createListView: createClusterView, requiredTag: 'monitoring' },
  ],
  [
    { id: 'policies', label: 'Policies', createListView: createPoliciesView, requiredTag: 'policymaker' },
    { id: 'vhosts', label: 'Virtual hosts', createListView: createVHostsView, requiredTag: 'administrator' },
    {
      id: 'users',
      label: 'Users',
      createListView: createUsersView,
      createDetailView: createUserView,
      requiredTag: 'administrator',
    },
    { id: 'tokens', label: 'Tokens', createListView: createTokensView },
    { id: 'definitions', label: 'Definitions', createListView: createDefinitionsView, requiredTag: 'administrator' },
  ],
];

/** @param {string} id */
export const findPage = (id) => pageGroups.flat().find((page) => page.id === (id || 'overview'));

/**
 * @param {string} id
 * @param {string} name
 * @returns {View}
 */
export function createView(id, name) {
  const page = findPage(id);
  return (
    (name ? page?.createDetailView?.(name) : page?.createListView()) ?? {
      load: () => Promise.reject(new ApiError(404, 'the console has no such page')),
    }
  );
}
