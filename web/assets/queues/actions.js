// Dialogs that declare, purge and delete a queue, and move its messages.

import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { buildLink } from '../app/router.js';
import { formatCount, formatPlural } from '../text/format.js';
import { parseKeyValues } from '../text/key_value.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderCheckbox, renderKeyValueField, renderNameField, renderTextField } from '../ui/fields.js';
import { runWithToast, showToast } from '../ui/toast.js';
import { buildQueuePresets } from './settings.js';

/** @import { Queue } from '../api/types.js' */

export function declareQueue() {
  showConfirmDialog({
    title: 'New queue',
    body: [
      renderTextField('Name', 'name', { required: true }),
      renderCheckbox('Durable', 'durable', true, 'It outlasts a restart.'),
      renderCheckbox('Auto-delete', 'autoDelete', false, 'It goes when its last consumer does.'),
      renderKeyValueField('Arguments', 'arguments', buildQueuePresets('x-')),
    ],
    confirmLabel: 'Declare',
    async onConfirm({ name, durable, autoDelete, arguments: lines }) {
      await sendMutation('PUT', encodePath`v1/queues/${name}`, {
        durable: Boolean(durable),
        auto_delete: Boolean(autoDelete),
        arguments: parseKeyValues(lines),
      });
      location.assign(buildLink('queues', name));
    },
  });
}

/**
 * Wraps showDialog so that the queue is fetched first, because the dialog states how many messages the action affects.
 * @param {(queue: Queue) => void} showDialog
 */
const wrapWithQueueReload = (showDialog) => (/** @type {string} */ name) =>
  runWithToast(async () => showDialog(await getJSON(encodePath`v1/queues/${name}`)));

export const purgeQueue = wrapWithQueueReload(
  ({ name, messages_ready: readyCount, messages_delayed: delayedCount, messages_unacknowledged: unackedCount }) =>
    showConfirmDialog({
      title: `Purge ${name}?`,
      body: h(
        'p',
        {},
        'This drops ',
        h('b', {}, formatPlural(readyCount + delayedCount, 'message')),
        ' for good, and any that arrive before you confirm.',
        delayedCount > 0 && ` That includes ${formatCount(delayedCount)} delayed.`,
        unackedCount > 0 && ` The ${formatCount(unackedCount)} unacknowledged stay.`,
      ),
      confirmLabel: 'Purge',
      danger: true,
      onConfirm: async () =>
        `Purged ${formatPlural((await sendMutation('DELETE', encodePath`v1/queues/${name}/messages`)).purged, 'message')}.`,
    }),
);

export const deleteQueue = wrapWithQueueReload(({ name, messages, consumers }) =>
  showConfirmDialog({
    title: `Delete ${name}?`,
    body: h(
      'p',
      {},
      'This drops ',
      h('b', {}, formatPlural(messages, 'message')),
      ' for good, along with the queue and its bindings.',
      consumers > 0 && ` It cancels ${formatPlural(consumers, 'consumer')}.`,
    ),
    confirmLabel: 'Delete',
    danger: true,
    async onConfirm() {
      // If the dialog reported 0 messages, if-empty prevents the deletion of any that were published since.
      await sendMutation('DELETE', encodePath`v1/queues/${name}`, undefined, {
        params: { 'if-empty': String(messages === 0) },
      });
      location.assign(buildLink('queues'));
      return `Deleted ${name}.`;
    },
  }),
);

export const moveMessages = wrapWithQueueReload((queue) =>
  showMoveDialog(
    queue,
    'Move',
    'go to the end of another queue',
    renderNameField('To queue', 'to', () => 'queues'),
  ),
);

export const redriveMessages = wrapWithQueueReload((queue) =>
  showMoveDialog(queue, 'Redrive', 'go back, each to the queue that it died in'),
);

/**
 * @param {Queue} queue
 * @param {string} verb
 * @param {string} effect
 * @param {import('../ui/dom.js').Renderable} [targetField]
 */
function showMoveDialog({ name, messages_ready: readyCount }, verb, effect, targetField) {
  if (readyCount === 0) {
    showToast(`There are no ready messages to ${verb.toLowerCase()}.`);
    return;
  }
  showConfirmDialog({
    title: `${verb} from ${name}?`,
    body: [
      h(
        'p',
        {},
        'Up to ',
        h('b', {}, formatPlural(readyCount, 'ready message')),
        ` will ${effect}. Their attempts start again.`,
      ),
      targetField,
      renderTextField('How many', 'max', {
        type: 'number',
        min: 1,
        value: readyCount,
        required: true,
        hint: 'Counted from the head of the queue.',
      }),
    ],
    confirmLabel: verb,
    async onConfirm({ to, max }) {
      const { moved, skipped, full } = await sendMutation('POST', encodePath`v1/queues/${name}/move`, {
        to,
        max: Number(max),
      });
      return (
        `Moved ${formatPlural(moved, 'message')}.${skipped ? ` Left ${formatCount(skipped)} with no queue to go back to.` : ''}` +
        (full ? ' Stopped because the target is full.' : '')
      );
    },
  });
}
