import { getJSON } from '../api/client.js';
import { renderButton, renderEmptyState, renderHeading, renderNameLink, renderTags } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { loadListPage, renderPagedList } from '../ui/paged_list.js';
import { renderTable } from '../ui/table.js';
import { createUser } from './user_actions.js';

/** @import { Page, Permission, User } from '../api/types.js' */

/** @returns {import('../app/pages.js').View} */
export function createUsersView() {
  return {
    async load() {
      /** @type {[Page<User>, Permission[]]} */
      const [page, permissions] = await Promise.all([loadListPage('api/users'), getJSON('api/permissions')]);
      const permissionsByUser = Map.groupBy(permissions, (permission) => permission.user);
      return () => [
        renderHeading({ title: 'Users', actions: renderButton('New user', createUser, 'primary') }),
        renderPagedList(
          'users',
          page,
          (users) =>
            renderTable(users, (user) => user.name, [
              { label: 'User', sort: 'name', renderCell: (user) => renderNameLink('users', user.name) },
              { label: 'Tags', renderCell: (user) => renderTags(user.tags) },
              {
                label: 'Virtual hosts',
                className: 'grow',
                renderCell: (user) =>
                  permissionsByUser
                    .get(user.name)
                    ?.map(({ vhost }) => vhost)
                    .join(', ') ?? h('span.dimmed', {}, 'none'),
              },
            ]),
          renderEmptyState('No users'),
        ),
      ];
    },
  };
}
