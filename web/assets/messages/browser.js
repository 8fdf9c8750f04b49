// Displays one page of a queue's ready messages. The page is cached, so that the periodic refresh does not change it
// while the user reads.

import { cacheLoader, encodePath, getErrorStatus, getJSON } from '../api/client.js';
import { requestRefresh } from '../app/event_bus.js';
import { buildLinkWithParams, getRouteParam } from '../app/router.js';
import { formatError, formatTime } from '../text/format.js';
import { renderButton, renderEmptyState, renderLinkButton, renderPanel } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { getDeaths } from './deaths.js';
import { createMessageRow } from './message.js';

/** @import { Queue } from '../api/types.js' */

/**
 * @typedef {object} MessagePage
 * @property {ReturnType<typeof createMessageRow>[]} rows
 * @property {string} [next]
 * @property {boolean} [hasDeadLetters]
 * @property {string} [errorMessage]
 * @property {number} loadedAt
 */

/** @param {string} queueName */
export function createMessageBrowser(queueName) {
  /** @type {MessagePage} */
  let page = { rows: [], loadedAt: 0 };
  let cursor = '';
  let loadPage = createPageLoader();

  function createPageLoader() {
    return cacheLoader(Infinity, async () => {
      try {
        const { messages, next } = await getJSON(encodePath`v1/queues/${queueName}/messages`, {
          after: cursor,
          encoding: 'base64',
        });
        const hasDeadLetters = messages.some((/** @type {any} */ message) => getDeaths(message).length > 0);
        return { rows: messages.map(createMessageRow), next, hasDeadLetters, loadedAt: Date.now() };
      } catch (error) {
        if (![400, 403].includes(getErrorStatus(error) ?? 0)) throw error;
        return { rows: [], errorMessage: formatError(error), loadedAt: Date.now() };
      }
    });
  }

  function reloadPage() {
    loadPage = createPageLoader();
    requestRefresh();
  }

  return {
    hasDeadLetters: () => Boolean(page.hasDeadLetters),

    /** @param {Queue} queue */
    async load(queue) {
      if (queue.exclusive) return;
      const wasEmpty = page.rows.length === 0 && !page.errorMessage;
      if (cursor !== getRouteParam('after') || (wasEmpty && queue.messages_ready > 0)) loadPage = createPageLoader();
      cursor = getRouteParam('after');
      page = await loadPage();
    },

    /** @param {Queue} queue */
    render(queue) {
      const errorMessage = queue.exclusive ? 'Only its own connection may read an exclusive queue.' : page.errorMessage;
      const emptyState = errorMessage
        ? renderEmptyState('These messages cannot be shown', errorMessage)
        : renderEmptyState(
            cursor ? 'No more ready messages' : 'No ready messages',
            'Those that are delayed or with a consumer are not listed.',
          );
      return renderPanel(
        ['Next in line', page.rows.length > 0 && h('small', {}, `as of ${formatTime(page.loadedAt)}`)],
        page.rows.length
          ? h(
              'div',
              {},
              page.rows.map((renderRow) => renderRow()),
            )
          : emptyState,
        [
          renderButton('Refresh', reloadPage, 'small'),
          (cursor || page.next) && [
            renderLinkButton('First', Boolean(cursor) && buildLinkWithParams({ after: '' })),
            renderLinkButton('Next', Boolean(page.next) && buildLinkWithParams({ after: page.next })),
          ],
        ],
      );
    },
  };
}
