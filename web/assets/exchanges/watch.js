// The Watch tab: displays copies of the messages published to an exchange, without affecting routing.

import { encodePath, getErrorStatus, sendRequest } from '../api/client.js';
import { readEventBatches } from '../api/server_sent_events.js';
import { requestRender } from '../app/event_bus.js';
import { createMessageRow } from '../messages/message.js';
import { formatCount, formatError, formatPlural } from '../text/format.js';
import { parseLosslessJSON } from '../text/json.js';
import { parseKeyValues } from '../text/key_value.js';
import { renderEmptyState, renderNotice, renderStatus } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderTextArea, renderTextField } from '../ui/fields.js';
import { createForm } from '../ui/form.js';

/** @import { Exchange } from '../api/types.js' */
/** @import { Params } from '../app/router.js' */

const maxBufferedCount = 50;
const maxBufferedBytes = 32 << 20;
const renderIntervalMs = 250;

/** @param {string} name */
export function createWatcher(name) {
  /** @type {Params | undefined} the active filter, which stays set while reconnecting */
  let filter;
  /** @type {AbortController | undefined} */
  let abortController;
  /**
   * Received messages, newest first. data is parsed on the first render.
   * @type {{data: string, renderRow?: ReturnType<typeof createMessageRow>}[]}
   */
  let buffered = [];
  let displayed = buffered;
  let receivedCount = 0;
  let missedCount = 0;
  let connected = false;
  let errorMessage = '';
  let renderTimer = 0;

  /** @param {string[]} batch */
  function bufferBatch(batch) {
    receivedCount += batch.length;
    let totalBytes = 0;
    buffered = [
      ...batch
        .slice(-maxBufferedCount)
        .reverse()
        .map((data) => ({ data })),
      ...buffered,
    ].filter(({ data }, i) => {
      totalBytes += data.length;
      return i < maxBufferedCount && (totalBytes <= maxBufferedBytes || i === 0);
    });
    renderTimer ||= setTimeout(() => {
      renderTimer = 0;
      requestRender();
    }, renderIntervalMs);
  }

  /** Connects to the event stream if filter is set and no request is active. */
  async function resume() {
    if (!filter || abortController) return;
    abortController = new AbortController();
    const { signal } = abortController;
    try {
      const params = { ...filter, encoding: 'base64' };
      for await (const batch of readEventBatches(
        await sendRequest(encodePath`v1/exchanges/${name}/stream`, params, { signal }),
      )) {
        connected = true;
        errorMessage = '';
        missedCount += batch.missedCount;
        bufferBatch(batch.messages);
      }
    } catch (error) {
      if (signal.aborted) return;
      abortController = undefined;
      connected = false;
      errorMessage = formatError(error);
      if (![0, 502, 503].includes(getErrorStatus(error) ?? -1)) filter = undefined;
      requestRender();
    }
  }

  function stop() {
    abortController?.abort();
    filter = undefined;
    abortController = undefined;
    connected = false;
    errorMessage = '';
  }

  const renderForm = createForm(async ({ key, headers }) => {
    if (filter) return stop();
    filter = { routing_key: key, headers: headers?.trim() && JSON.stringify(parseKeyValues(headers)) };
    buffered = [];
    displayed = [];
    receivedCount = 0;
    missedCount = 0;
    errorMessage = '';
    return void resume();
  }, requestRender);

  /** @param {Exchange} exchange */
  function render({ type, arguments: { 'x-delayed-type': routingType = type } }) {
    const frozen = Boolean(document.querySelector('.watch-list:is(:hover, :has(details[open], :focus-visible))'));
    if (!frozen || displayed.length === 0) displayed = buffered;
    const disabled = Boolean(filter);
    return [
      errorMessage && renderNotice('warning', filter ? 'Reconnecting.' : 'The watch has ended.', errorMessage),
      missedCount > 0 &&
        renderNotice(
          'warning',
          `${formatPlural(missedCount, 'message', 'messages')} not shown.`,
          'They passed faster than this page could read them. No queue is affected.',
        ),
      h(
        'section.panel.watch',
        {},
        renderForm(
          routingType === 'headers'
            ? renderTextArea('Headers to match', 'headers', { disabled, rows: 1, placeholder: 'name = value' })
            : renderTextField('Binding key', 'key', {
                disabled: disabled || routingType === 'fanout',
                placeholder: routingType === 'topic' && '#',
              }),
          [
            connected &&
              renderStatus(
                'success',
                `${formatCount(receivedCount)} seen${frozen && displayed !== buffered ? '; the list is held while you read' : ''}`,
              ),
            h('button.button', { type: 'submit', class: !filter && 'primary' }, filter ? 'Stop' : 'Start watching'),
          ],
        ),
        displayed.length > 0
          ? h(
              'div.watch-list',
              {},
              displayed.map((entry) => {
                entry.renderRow ??= createMessageRow(parseLosslessJSON(entry.data));
                return entry.renderRow();
              }),
            )
          : renderEmptyState(
              filter ? 'Waiting for a message' : 'See messages as they pass',
              `The last ${formatPlural(maxBufferedCount, 'copy', 'copies')} show here. Queues and publishers notice nothing.`,
            ),
      ),
    ];
  }

  return { render, stop, resume: () => void resume() };
}
