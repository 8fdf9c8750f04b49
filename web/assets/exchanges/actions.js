import { encodePath, sendMutation } from '../api/client.js';
import { buildLink } from '../app/router.js';
import { formatPlural } from '../text/format.js';
import { parseKeyValues } from '../text/key_value.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderCheckbox, renderFieldRow, renderKeyValueField, renderSelect, renderTextField } from '../ui/fields.js';

const exchangeTypes = ['direct', 'topic', 'fanout', 'headers', 'x-consistent-hash', 'x-delayed-message'];

export function declareExchange() {
  showConfirmDialog({
    title: 'New exchange',
    body: [
      renderFieldRow(renderTextField('Name', 'name', { required: true }), renderSelect('Type', 'type', exchangeTypes)),
      renderCheckbox('Durable', 'durable', true, 'It outlasts a restart.'),
      renderCheckbox('Auto-delete', 'autoDelete', false, 'It goes when its last binding does.'),
      renderCheckbox('Internal', 'internal', false, 'Only other exchanges can send to it.'),
      renderKeyValueField('Arguments', 'arguments', {
        'Alternate exchange': 'alternate-exchange = unrouted',
        'Delayed type': 'x-delayed-type = topic',
      }),
    ],
    confirmLabel: 'Declare',
    async onConfirm({ name, type, durable, autoDelete, internal, arguments: lines }) {
      await sendMutation('PUT', encodePath`v1/exchanges/${name}`, {
        type,
        durable: Boolean(durable),
        auto_delete: Boolean(autoDelete),
        internal: Boolean(internal),
        arguments: parseKeyValues(lines),
      });
      location.assign(buildLink('exchanges', name));
    },
  });
}

/**
 * @param {import('../api/types.js').Exchange} exchange
 * @param {number} bindingCount
 */
export function deleteExchange({ name, messages_delayed: delayedCount }, bindingCount) {
  showConfirmDialog({
    title: `Delete ${name}?`,
    body: h(
      'p',
      {},
      'This removes the exchange and ',
      h('b', {}, formatPlural(bindingCount, 'binding')),
      ', and publishing to it will fail. ',
      delayedCount
        ? ['It drops ', h('b', {}, formatPlural(delayedCount, 'delayed message')), ' for good.']
        : 'Messages that are already queued stay.',
    ),
    confirmLabel: 'Delete',
    danger: true,
    async onConfirm() {
      await sendMutation('DELETE', encodePath`v1/exchanges/${name}`);
      location.assign(buildLink('exchanges'));
      return `Deleted ${name}.`;
    },
  });
}
