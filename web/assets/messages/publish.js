import { sendMutation } from '../api/client.js';
import { getRouteParam } from '../app/router.js';
import { formatPlural } from '../text/format.js';
import { isJSON } from '../text/json.js';
import { parseKeyValues } from '../text/key_value.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderCheckbox, renderFieldRow, renderSelect, renderTextArea, renderTextField } from '../ui/fields.js';

/** @param {string} name */
export function publishToQueue(name) {
  showPublishDialog(name, { exchange: '', routing_key: name });
}

/**
 * Opens the publish dialog, prefilled with the route parameters key and headers that the tracer sets.
 * @param {string} name
 */
export function publishToExchange(name) {
  showPublishDialog(name, { exchange: name }, renderTextField('Routing key', 'key', { value: getRouteParam('key') }));
}

/**
 * @param {string} name
 * @param {object} target
 * @param {import('../ui/dom.js').Renderable} [keyField]
 */
function showPublishDialog(name, target, keyField) {
  showConfirmDialog({
    title: `Publish to ${name}`,
    body: [
      keyField,
      renderTextArea('Body', 'body', { rows: 6 }),
      renderTextArea('Headers', 'headers', { rows: 2, placeholder: 'name = value', value: getRouteParam('headers') }),
      h(
        'details',
        {},
        h('summary', {}, 'Properties'),
        h(
          'div.fields',
          {},
          renderFieldRow(
            renderTextField('Content type', 'content_type', { placeholder: 'JSON or plain text' }),
            renderSelect('The body is', 'encoding', [
              ['text', 'text'],
              ['base64', 'bytes, in base64'],
            ]),
          ),
          renderFieldRow(
            renderTextField('Message ID', 'message_id'),
            renderTextField('Correlation ID', 'correlation_id'),
          ),
          renderFieldRow(
            renderTextField('Delay', 'delay', { placeholder: '30s' }),
            renderTextField('TTL', 'ttl', { placeholder: '1h' }),
            renderTextField('Priority', 'priority', { type: 'number', min: 0, max: 255 }),
          ),
          renderCheckbox('Persistent', 'persistent', true),
        ),
      ),
    ],
    confirmLabel: 'Publish',
    async onConfirm({ key, body, headers, priority, persistent, ...properties }) {
      const isText = properties.encoding === 'text';
      const message = {
        routing_key: key,
        ...target,
        body: isText ? body : body.replace(/\s/g, ''),
        content_type: isText ? (isJSON(body) ? 'application/json' : 'text/plain') : undefined,
        headers: headers.trim() ? parseKeyValues(headers) : undefined,
        priority: priority ? Number(priority) : undefined,
        persistent: Boolean(persistent),
        ...Object.fromEntries(Object.entries(properties).filter(([, value]) => value)),
      };
      const [{ routed }] = (await sendMutation('POST', 'v1/publish', { messages: [message] })).results;
      return routed > 0 ? `Published to ${formatPlural(routed, 'queue')}.` : 'Published.';
    },
  });
}
