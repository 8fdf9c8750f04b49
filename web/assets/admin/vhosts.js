import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { buildLink, getCurrentRoute } from '../app/router.js';
import { formatPlural, formatRate } from '../text/format.js';
import { renderButton, renderEmptyState, renderHeading, renderNumber } from '../ui/components.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderTextField } from '../ui/fields.js';
import { loadListPage, renderPagedList } from '../ui/paged_list.js';
import { renderTable } from '../ui/table.js';
import { runWithToast } from '../ui/toast.js';
import { assertNameUnused } from './unique_name.js';

/** @import { VHost } from '../api/types.js' */

/** @type {import('../ui/table.js').Column<VHost>[]} */
const columns = [
  {
    label: 'Virtual host',
    sort: 'name',
    renderCell: (vhost) => h('a.user-text', { href: buildLink('queues', '', { vhost: vhost.name }) }, vhost.name),
  },
  {
    label: 'Description',
    className: 'grow desktop-only',
    renderCell: (vhost) => h('span.user-text', {}, vhost.description),
  },
  { label: 'Messages', className: 'number', sort: 'messages', renderCell: (vhost) => renderNumber(vhost.messages) },
  {
    label: 'In',
    className: 'number desktop-only',
    renderCell: (vhost) => renderNumber(vhost.message_stats.publish_details.rate, formatRate),
  },
  {
    label: 'Out',
    className: 'number desktop-only',
    renderCell: (vhost) => renderNumber(vhost.message_stats.deliver_get_details.rate, formatRate),
  },
  {
    label: 'Actions',
    className: 'row-actions',
    renderCell: (vhost) => renderButton('Delete', () => runWithToast(() => deleteVHost(vhost.name)), 'small danger'),
  },
];

/** @returns {import('../app/pages.js').View} */
export function createVHostsView() {
  return {
    async load() {
      const page = await loadListPage('api/vhosts');
      return () => [
        renderHeading({ title: 'Virtual hosts', actions: renderButton('New virtual host', createVHost, 'primary') }),
        renderPagedList(
          'virtual hosts',
          page,
          (vhosts) => renderTable(vhosts, (vhost) => vhost.name, columns),
          renderEmptyState('No virtual hosts'),
        ),
      ];
    },
  };
}

function createVHost() {
  showConfirmDialog({
    title: 'New virtual host',
    body: [
      renderTextField('Name', 'name', { required: true, hint: 'You get full permissions in it.' }),
      renderTextField('Description', 'description'),
    ],
    confirmLabel: 'Create',
    async onConfirm({ name, description }) {
      await assertNameUnused('api/vhosts', 'virtual host', name);
      await sendMutation('PUT', encodePath`api/vhosts/${name}`, { description });
      return `Created ${name}.`;
    },
  });
}

/** @param {string} name */
async function deleteVHost(name) {
  const { messages } = await getJSON(encodePath`api/vhosts/${name}`);
  showConfirmDialog({
    title: `Delete ${name}?`,
    body: [
      h(
        'p',
        {},
        'This drops ',
        h('b', {}, formatPlural(messages, 'message')),
        ' for good, with every queue, exchange, policy and permission in it.',
      ),
      renderTextField('Type its name to confirm', 'typedName', { required: true }),
    ],
    confirmLabel: 'Delete',
    danger: true,
    async onConfirm({ typedName }) {
      if (typedName !== name) throw new Error('that is not its name');
      await sendMutation('DELETE', encodePath`api/vhosts/${name}`);
      if (getCurrentRoute().vhost === name) location.assign(buildLink('vhosts', '', { vhost: '/' }));
      return `Deleted ${name}.`;
    },
  });
}
