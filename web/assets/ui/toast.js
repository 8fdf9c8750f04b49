import { formatError } from '../text/format.js';
import { h, patchChildren } from './dom.js';

const liveRegion = document.body.appendChild(document.createElement('div'));
liveRegion.className = 'toasts';
liveRegion.role = 'status';

/**
 * Displays text as a notification for 6 seconds.
 * @param {string} text
 * @param {'success' | 'error'} [severity]
 */
export function showToast(text, severity = 'success') {
  const container = liveRegion.appendChild(document.createElement('div'));
  patchChildren(container, h('p.toast.user-text', { class: severity }, text));
  setTimeout(() => container.remove(), 6000);
}

/**
 * Runs action, and shows its error in a toast. For actions that have no form to display an error.
 * @param {() => Promise<unknown>} action
 */
export function runWithToast(action) {
  action().catch((error) => showToast(formatError(error), 'error'));
}
