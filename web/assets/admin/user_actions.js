import { encodePath, sendMutation } from '../api/client.js';
import { buildLink } from '../app/router.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderCheckbox, renderTextField } from '../ui/fields.js';
import { assertNameUnused } from './unique_name.js';

/** @import { User } from '../api/types.js' */

const tagDescriptions = new Map([
  ['management', 'Uses the console in their own virtual hosts.'],
  ['policymaker', 'Also sets policies there.'],
  ['monitoring', 'Also sees every virtual host and connection.'],
  ['administrator', 'Manages everything.'],
]);

/**
 * Also renders the userTags that are not in tagDescriptions, so that saving preserves them.
 * @param {string[]} userTags
 */
function renderTagCheckboxes(userTags) {
  return [...new Set([...tagDescriptions.keys(), ...userTags])].map((tag) =>
    renderCheckbox(tag, `tag:${tag}`, userTags.includes(tag), tagDescriptions.get(tag)),
  );
}

/** @param {import('../ui/form.js').FormValues} values */
const getCheckedTags = (values) =>
  Object.keys(values)
    .filter((name) => name.startsWith('tag:'))
    .map((name) => name.slice('tag:'.length));

const passwordProps = { type: 'password', autocomplete: 'new-password' };

export function createUser() {
  showConfirmDialog({
    title: 'New user',
    body: [
      renderTextField('Name', 'name', { required: true }),
      renderTextField('Password', 'password', { ...passwordProps, required: true }),
      renderTagCheckboxes([]),
    ],
    confirmLabel: 'Create',
    async onConfirm(values) {
      await assertNameUnused('api/users', 'user', values.name);
      await sendMutation('PUT', encodePath`api/users/${values.name}`, {
        password: values.password,
        tags: getCheckedTags(values),
      });
      location.assign(buildLink('users', values.name));
    },
  });
}

/** @param {User} user */
export function editUser({ name, tags }) {
  showConfirmDialog({
    title: `Edit ${name}`,
    body: [
      renderTextField('New password', 'password', {
        ...passwordProps,
        hint: 'Leave it empty to keep the present one.',
      }),
      renderTagCheckboxes(tags),
    ],
    confirmLabel: 'Save',
    async onConfirm(values) {
      await sendMutation('PUT', encodePath`api/users/${name}`, {
        password: values.password || undefined,
        tags: getCheckedTags(values),
      });
      return `Saved ${name}.`;
    },
  });
}

/** @param {User} user */
export function deleteUser({ name }) {
  showConfirmDialog({
    title: `Delete ${name}?`,
    body: h('p', {}, 'Their permissions and tokens go too, and their connections are closed.'),
    confirmLabel: 'Delete',
    danger: true,
    async onConfirm() {
      await sendMutation('DELETE', encodePath`api/users/${name}`);
      location.assign(buildLink('users'));
      return `Deleted ${name}.`;
    },
  });
}
