// Creates, lists and deletes bindings.

import { sendMutation } from '../api/client.js';
import { buildLink } from '../app/router.js';
import { formatKeyValueLines, parseKeyValues } from '../text/key_value.js';
import { renderButton } from '../ui/components.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderFieldRow, renderKeyValueField, renderNameField, renderSelect, renderTextField } from '../ui/fields.js';
import { renderTable } from '../ui/table.js';

/** @import { Binding } from '../api/types.js' */

/**
 * Returns the name used in URLs and in the UI, where the default exchange is amq.default.
 * @param {string} name
 */
export const getExchangeDisplayName = (name) => name || 'amq.default';

/** @param {Binding} binding */
export const getBindingID = (binding) =>
  JSON.stringify([
    binding.source,
    binding.destination_type,
    binding.destination,
    binding.routing_key,
    formatKeyValueLines(binding.arguments).sort(),
  ]);

/**
 * Formats the routing key and the arguments of binding, one per line.
 * @param {Binding} binding
 */
export const formatBindingMatch = (binding) =>
  [binding.routing_key, ...formatKeyValueLines(binding.arguments)].filter(Boolean).join('\n');

/** @param {string} name */
export function bindQueue(name) {
  showBindDialog(
    `Bind ${name}`,
    { destination: name },
    renderNameField('From exchange', 'source', () => 'exchanges'),
  );
}

/** @param {string} name */
export function bindFromExchange(name) {
  showBindDialog(
    `Bind to ${name}`,
    { source: name },
    renderFieldRow(
      renderSelect('Route to', 'destination_type', [
        ['queue', 'a queue'],
        ['exchange', 'an exchange'],
      ]),
      renderNameField('Name', 'destination', (form) => `${form.destination_type.value}s`),
    ),
  );
}

/**
 * @param {string} title
 * @param {Partial<Binding>} fixedFields
 * @param {import('../ui/dom.js').Renderable} counterpartField
 */
function showBindDialog(title, fixedFields, counterpartField) {
  showConfirmDialog({
    title,
    body: [
      counterpartField,
      renderTextField('Routing key', 'routing_key', {
        hint: 'In a topic exchange, * stands for one word and # for any number.',
      }),
      renderKeyValueField('Headers to match', 'arguments', { 'Match any': 'x-match = any' }),
    ],
    confirmLabel: 'Bind',
    async onConfirm(values) {
      await sendMutation('POST', 'v1/bindings', {
        ...fixedFields,
        ...values,
        arguments: parseKeyValues(values.arguments),
      });
      return 'Bound.';
    },
  });
}

/** @param {Binding} binding */
export function deleteBinding(binding) {
  const match = formatBindingMatch(binding);
  showConfirmDialog({
    title: 'Remove this binding?',
    body: h(
      'p.user-text',
      {},
      h('b', {}, binding.source),
      ' stops routing ',
      match && [h('code', {}, match), ' '],
      'to ',
      h('b', {}, binding.destination),
      '. Messages that are already queued stay.',
    ),
    confirmLabel: 'Unbind',
    danger: true,
    onConfirm: () => sendMutation('DELETE', 'v1/bindings', binding).then(() => 'Unbound.'),
  });
}

/** @param {Binding[]} bindings all with the same destination */
export function renderBindingTable(bindings) {
  return renderTable(bindings, getBindingID, [
    {
      label: 'From exchange',
      renderCell: (binding) =>
        h(
          'a.user-text',
          { href: buildLink('exchanges', getExchangeDisplayName(binding.source), { key: binding.routing_key }) },
          getExchangeDisplayName(binding.source),
        ),
    },
    {
      label: 'Matches',
      className: 'grow',
      renderCell: (binding) => h('code.user-text', {}, formatBindingMatch(binding)),
    },
    {
      label: 'Actions',
      className: 'row-actions',
      renderCell: (binding) => binding.source && renderButton('Unbind', () => deleteBinding(binding), 'small'),
    },
  ]);
}
