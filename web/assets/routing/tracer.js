// Queries the broker for the queues that a message would be routed to. The inputs are the route parameters key and
// headers.

import { encodePath, getErrorStatus, postQuery } from '../api/client.js';
import { getCurrentRoute, getRouteParam, replaceParams } from '../app/router.js';
import { formatCount, formatError, formatPlural } from '../text/format.js';
import { parseKeyValues } from '../text/key_value.js';
import { getInputValue, h } from '../ui/dom.js';
import { renderTextArea, renderTextField } from '../ui/fields.js';
import { getExchangeDisplayName } from './bindings.js';

/** @import { Trace } from '../api/types.js' */
/** @import { Renderable } from '../ui/dom.js' */

/** @typedef {{trace?: Trace, errorMessage?: string}} TraceResult */

const maxListedQueues = 5;

/**
 * @param {string} exchange
 * @returns {Promise<TraceResult>}
 */
export async function loadTrace(exchange) {
  if (
    !getCurrentRoute().query.has('key') &&
    !getCurrentRoute().query.has('headers') &&
    !getCurrentRoute().query.has('from')
  )
    return {};
  try {
    const request = { routing_key: getRouteParam('key'), headers: parseKeyValues(getRouteParam('headers')) };
    return { trace: await postQuery(encodePath`v1/exchanges/${getExchangeDisplayName(exchange)}/trace`, request) };
  } catch (error) {
    if (getErrorStatus(error) === 0) throw error;
    return { errorMessage: formatError(error) };
  }
}

/**
 * @param {TraceResult} traceResult
 * @param {Renderable} [exchangeField]
 */
export function renderTracer({ trace, errorMessage }, exchangeField) {
  const bindRouteParam = (/** @type {string} */ name) => ({
    value: getRouteParam(name),
    oninput: (/** @type {Event} */ event) => replaceParams({ [name]: getInputValue(event) }),
  });
  return h(
    'div.tracer',
    {},
    h(
      'div.row',
      {},
      exchangeField,
      renderTextField('Routing key', 'key', { ...bindRouteParam('key'), placeholder: 'order.paid' }),
      renderTextArea('Headers', 'headers', {
        ...bindRouteParam('headers'),
        rows: getRouteParam('headers').split('\n').length,
        placeholder: 'name = value',
      }),
    ),
    h(
      'p.trace-result.user-text',
      { role: 'status' },
      (errorMessage && h('span.error', {}, errorMessage)) ||
        (trace ? renderTraceResult(trace) : 'Type a key or headers, and the path lights up. Nothing is published.'),
    ),
  );
}

/** @param {Trace} trace */
function renderTraceResult({ queues, delay }) {
  const delayNote = delay && ` It is routed after ${delay}.`;
  if (queues.length === 0)
    return [
      h('b.warning', {}, 'Reaches no queue.'),
      ' It would be dropped, or returned if it is mandatory.',
      delayNote,
    ];
  const overflowNote =
    queues.length > maxListedQueues ? ` and ${formatCount(queues.length - maxListedQueues)} more` : '';
  return [
    h('b.success', {}, `Reaches ${formatPlural(queues.length, 'queue')}:`),
    ` ${queues.slice(0, maxListedQueues).join(', ')}${overflowNote}.`,
    delayNote,
  ];
}
