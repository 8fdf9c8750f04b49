import { getJSON } from '../api/client.js';

/**
 * Throws if listEndpoint has an item called name. Create dialogs call it first, because PUT would overwrite that item.
 * @param {string} listEndpoint
 * @param {string} kind
 * @param {string} name
 */
export async function assertNameUnused(listEndpoint, kind, name) {
  /** @type {{name: string}[]} */
  const items = await getJSON(listEndpoint, { columns: 'name' });
  if (items.some((item) => item.name === name)) throw new Error(`there is already a ${kind} named “${name}”`);
}
