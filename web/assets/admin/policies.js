import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { buildLink, getCurrentRoute } from '../app/router.js';
import { buildQueuePresets } from '../queues/settings.js';
import { formatKeyValueLines, parseKeyValues } from '../text/key_value.js';
import { renderButton, renderEmptyState, renderHeading } from '../ui/components.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderFieldRow, renderKeyValueField, renderSelect, renderTextField } from '../ui/fields.js';
import { renderTable } from '../ui/table.js';
import { assertNameUnused } from './unique_name.js';

/** @import { Policy } from '../api/types.js' */

/** @type {import('../ui/table.js').Column<Policy>[]} */
const columns = [
  { label: 'Policy', renderCell: (policy) => h('b.user-text', {}, policy.name) },
  {
    label: 'Pattern',
    renderCell: (policy) =>
      h(
        'a',
        {
          href: buildLink(policy['apply-to'] === 'exchanges' ? 'exchanges' : 'queues', '', {
            q: `/${policy.pattern || '.*'}/`,
          }),
        },
        h('code.user-text', {}, policy.pattern || '.*'),
      ),
  },
  { label: 'Applies to', className: 'desktop-only', renderCell: (policy) => policy['apply-to'].replace('_', ' ') },
  {
    label: 'Sets',
    className: 'grow desktop-only',
    renderCell: (policy) => h('code.user-text', {}, formatKeyValueLines(policy.definition).join('\n')),
  },
  { label: 'Priority', className: 'number desktop-only', renderCell: (policy) => JSON.stringify(policy.priority) },
  {
    label: 'Actions',
    className: 'row-actions',
    renderCell: (policy) => [
      renderButton('Edit', () => editPolicy(policy), 'small'),
      renderButton('Delete', () => deletePolicy(policy), 'small danger'),
    ],
  },
];

/** @returns {import('../app/pages.js').View} */
export function createPoliciesView() {
  return {
    async load() {
      /** @type {Policy[]} */
      const policies = await getJSON(encodePath`api/policies/${getCurrentRoute().vhost}`);
      return () => [
        renderHeading({
          title: 'Policies',
          description: 'Of those that match a name, only the one with the highest priority applies.',
          actions: renderButton('New policy', () => editPolicy(), 'primary'),
        }),
        h(
          'section.panel',
          {},
          policies.length
            ? renderTable(policies, (policy) => policy.name, columns)
            : renderEmptyState(
                'No policies yet',
                'A policy changes the limits, retries and dead-lettering of queues that already exist.',
              ),
        ),
      ];
    },
  };
}

/** @param {Policy} [policy] */
function editPolicy(policy) {
  showConfirmDialog({
    title: policy ? `Edit ${policy.name}` : 'New policy',
    body: [
      !policy && renderTextField('Name', 'name', { required: true }),
      renderTextField('Pattern', 'pattern', {
        required: true,
        value: policy && (policy.pattern || '.*'),
        placeholder: '^orders\\.',
        hint: 'A regular expression for names.',
      }),
      renderFieldRow(
        renderSelect(
          'Applies to',
          'applyTo',
          [
            ...new Set([
              'queues',
              'exchanges',
              'all',
              'classic_queues',
              'quorum_queues',
              policy?.['apply-to'] ?? 'all',
            ]),
          ],
          { value: policy?.['apply-to'] },
        ),
        renderTextField('Priority', 'priority', { type: 'number', value: JSON.stringify(policy?.priority ?? 0) }),
      ),
      renderKeyValueField(
        'Sets',
        'definition',
        buildQueuePresets(''),
        formatKeyValueLines(policy?.definition ?? {}).join('\n'),
      ),
      h('p.description', {}, 'It applies at once. A length limit or a TTL can drop messages that are already queued.'),
    ],
    confirmLabel: 'Save',
    async onConfirm({ name = policy?.name ?? '', pattern, applyTo, priority, definition }) {
      if (!policy) await assertNameUnused(encodePath`api/policies/${getCurrentRoute().vhost}`, 'policy', name);
      await sendMutation('PUT', encodePath`api/policies/${getCurrentRoute().vhost}/${name}`, {
        pattern,
        'apply-to': applyTo,
        priority: Number(priority),
        definition: parseKeyValues(definition),
      });
      return `Saved ${name}.`;
    },
  });
}

/** @param {Policy} policy */
function deletePolicy({ name }) {
  showConfirmDialog({
    title: `Delete ${name}?`,
    body: h('p', {}, 'What it matches falls back at once to the next policy, or to its own arguments.'),
    confirmLabel: 'Delete',
    danger: true,
    onConfirm: () =>
      sendMutation('DELETE', encodePath`api/policies/${getCurrentRoute().vhost}/${name}`).then(
        () => `Deleted ${name}.`,
      ),
  });
}
