// State that all views share: the signed-in user, the virtual hosts that the user can access, and the active alarms.

import { cacheLoader, getJSON } from '../api/client.js';

/** @import { Overview, User } from '../api/types.js' */

/**
 * @typedef {object} SessionContext
 * @property {User} user
 * @property {string[]} vhosts
 * @property {Pick<Overview, 'node' | 'product_version' | 'alarms'>} broker
 */

/** @type {() => Promise<[User, {name: string}[]]>} */
const loadUserAndVHosts = cacheLoader(10_000, () =>
  Promise.all([getJSON('api/whoami'), getJSON('api/vhosts', { columns: 'name' })]),
);

/** @returns {Promise<SessionContext>} */
export async function loadSessionContext() {
  const broker = await getJSON('api/overview', { columns: 'node,product_version,alarms' });
  const [user, vhosts] = await loadUserAndVHosts();
  return { user, broker, vhosts: vhosts.map((vhost) => vhost.name) };
}

/** For each tag, the other tags that imply it. */
const impliedBy = { administrator: [], monitoring: ['administrator'], policymaker: ['administrator'] };

/** @typedef {keyof typeof impliedBy} UserTag */

/**
 * @param {SessionContext} sessionContext
 * @param {UserTag} tag
 */
export function hasTag({ user }, tag) {
  return [tag, ...impliedBy[tag]].some((candidate) => user.tags.includes(candidate));
}
