import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { getCurrentRoute } from '../app/router.js';
import { renderButton, renderEmptyState, renderHeading, renderPanel, renderTags } from '../ui/components.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderSelect, renderTextField } from '../ui/fields.js';
import { renderTable } from '../ui/table.js';
import { deleteUser, editUser } from './user_actions.js';

/** @import { Permission, User } from '../api/types.js' */

const permissionTypes = /** @type {const} */ ([
  ['configure', 'Configure', 'Declare and delete.'],
  ['write', 'Write', 'Publish to an exchange, and bind to a queue.'],
  ['read', 'Read', 'Consume, browse and purge, and bind from an exchange.'],
]);

/**
 * @param {string} name
 * @returns {import('../app/pages.js').View}
 */
export function createUserView(name) {
  return {
    async load({ vhosts }) {
      /** @type {User} */
      const user = await getJSON(encodePath`api/users/${name}`);
      /** @type {Permission[]} */
      const permissions = await getJSON(encodePath`api/users/${name}/permissions`);
      const ungrantedVHosts = vhosts.filter((vhost) => !permissions.some((permission) => permission.vhost === vhost));
      return () => [
        renderHeading({
          title: name,
          parent: ['users', 'Users'],
          description: [user.password_hash ? 'Has a password' : 'Has no password', renderTags(user.tags)],
          actions: [
            renderButton('Edit', () => editUser(user)),
            renderButton('Delete', () => deleteUser(user), 'danger'),
          ],
        }),
        renderPanel(
          'Permissions',
          permissions.length
            ? renderPermissionTable(permissions)
            : renderEmptyState('No permissions', 'This user cannot enter any virtual host.'),
          ungrantedVHosts.length > 0 &&
            renderButton(
              'Grant',
              () => editPermission({ user: name, configure: '.*', write: '.*', read: '.*' }, ungrantedVHosts),
              'small',
            ),
        ),
      ];
    },
  };
}

/** @param {Permission[]} permissions */
function renderPermissionTable(permissions) {
  return renderTable(permissions, (permission) => permission.vhost, [
    { label: 'Virtual host', className: 'grow', renderCell: (permission) => h('b.user-text', {}, permission.vhost) },
    ...permissionTypes.map(([permissionType, label]) => ({
      label,
      className: 'state',
      renderCell: (/** @type {Permission} */ permission) =>
        permission[permissionType] ? h('code', {}, permission[permissionType]) : h('span.dimmed', {}, 'nothing'),
    })),
    {
      label: 'Actions',
      className: 'row-actions',
      renderCell: (permission) => [
        renderButton('Change', () => editPermission(permission, [permission.vhost]), 'small'),
        renderButton('Revoke', () => revokePermission(permission), 'small danger'),
      ],
    },
  ]);
}

/**
 * @param {Omit<Permission, 'vhost'>} permission
 * @param {string[]} vhosts
 */
function editPermission(permission, vhosts) {
  showConfirmDialog({
    title: `Permissions of ${permission.user}`,
    body: [
      renderSelect('Virtual host', 'vhost', vhosts, {
        value: vhosts.includes(getCurrentRoute().vhost) ? getCurrentRoute().vhost : vhosts[0],
      }),
      h('p.description', {}, 'Each is a regular expression for the names that it allows. An empty one allows none.'),
      permissionTypes.map(([permissionType, label, hint]) =>
        renderTextField(label, permissionType, { value: permission[permissionType], hint }),
      ),
    ],
    confirmLabel: 'Save',
    onConfirm: async ({ vhost, ...patterns }) =>
      sendMutation('PUT', encodePath`api/permissions/${vhost}/${permission.user}`, patterns).then(() => 'Saved.'),
  });
}

/** @param {Permission} permission */
function revokePermission({ user, vhost }) {
  showConfirmDialog({
    title: `Shut ${user} out of ${vhost}?`,
    body: h('p', {}, 'Their connections to it are closed, and their unacknowledged messages go back.'),
    confirmLabel: 'Revoke',
    danger: true,
    onConfirm: async () => sendMutation('DELETE', encodePath`api/permissions/${vhost}/${user}`).then(() => 'Revoked.'),
  });
}
