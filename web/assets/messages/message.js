import { requestRender } from '../app/event_bus.js';
import { formatBytes, formatDateTime, formatTime } from '../text/format.js';
import { formatValue } from '../text/key_value.js';
import { renderFieldTable, renderPropertyList, renderRelativeTime, renderTags } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderIcon } from '../ui/icons.js';
import { createBodyViewer, getDecodedSize, renderPreview } from './body.js';
import { formatDeathReason, getDeaths, renderDeathHistory } from './deaths.js';

/** @import { Message } from '../api/types.js' */

const nonPropertyFields = new Set(['body', 'encoding', 'headers', 'exact_headers']);
let nextRowKey = 0;

/**
 * Returns the render function of an expandable row for message. message.body must be base64.
 * @param {Message} message
 */
export function createMessageRow(message) {
  const key = String(nextRowKey++);
  const receivedAt = Date.now();
  const deaths = getDeaths(message);
  const preview = renderPreview(message.body);
  /** @type {ReturnType<typeof createBodyViewer> | undefined} */
  let renderBody;

  function ontoggle() {
    renderBody ??= createBodyViewer(message.body);
    requestRender();
  }

  return () =>
    h(
      'details.message',
      { key, ontoggle },
      h(
        'summary',
        {},
        renderIcon('chevron'),
        h('span.key', {}, message.routing_key ? formatProperty(message.routing_key) : h('span.dimmed', {}, 'no key')),
        h('code.preview', {}, preview),
        h(
          'span.badges',
          {},
          deaths.length > 0 && h('span.tag.error', {}, formatDeathReason(deaths[0])),
          renderTags([message.attempt > 1 && `attempt ${message.attempt}`]),
        ),
        h('span.size', {}, formatBytes(getDecodedSize(message.body))),
        h('span.age', {}, message.enqueued_at ? renderRelativeTime(message.enqueued_at) : formatTime(receivedAt)),
      ),
      renderBody &&
        h(
          'div.message-detail',
          {},
          renderBody(),
          h(
            'div',
            {},
            deaths.length > 0 && [h('h3', {}, 'Death history'), renderDeathHistory(deaths)],
            h('h3', {}, 'Properties'),
            renderProperties(message),
            h('h3', {}, 'Headers'),
            renderHeaders(message, deaths.length > 0),
          ),
        ),
    );
}

/** @param {unknown} value */
const formatProperty = (value) => (typeof value === 'string' ? value : formatValue(value));

/** @param {Message} message */
function renderProperties(message) {
  const fields = {
    ...message,
    exchange: message.exchange || 'amq.default',
    enqueued_at: message.enqueued_at && formatDateTime(message.enqueued_at),
  };
  return renderPropertyList(
    Object.entries(fields)
      .filter(([name, value]) => !nonPropertyFields.has(name) && value !== undefined)
      .map(([name, value]) => [name, formatProperty(value)]),
  );
}

/**
 * If hasDeaths is true, the x-death headers are collapsed, because the death history already displays them.
 * @param {Message} message
 * @param {boolean} hasDeaths
 */
function renderHeaders(message, hasDeaths) {
  const { otherHeaders = [], deathHeaders } = Object.groupBy(Object.entries(message.headers ?? {}), ([name]) =>
    hasDeaths && /^x-((first|last)-)?death\b/.test(name) ? 'deathHeaders' : 'otherHeaders',
  );
  return [
    renderFieldTable(Object.fromEntries(otherHeaders)),
    deathHeaders &&
      h(
        'details.death-headers',
        {},
        h('summary', {}, 'Death headers'),
        renderFieldTable(Object.fromEntries(deathHeaders)),
      ),
  ];
}
