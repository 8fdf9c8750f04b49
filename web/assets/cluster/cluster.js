import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { buildLink } from '../app/router.js';
import { hasTag } from '../app/session_context.js';
import { formatBytes, formatCount, formatError, formatPlural } from '../text/format.js';
import {
  renderButton,
  renderEmptyState,
  renderHeading,
  renderLinkButton,
  renderNotice,
  renderNumber,
  renderPanel,
  renderStats,
  renderStatus,
} from '../ui/components.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderTextField } from '../ui/fields.js';
import { renderTable } from '../ui/table.js';

/** @import { Cluster, Member } from '../api/types.js' */
/** @import { Column } from '../ui/table.js' */

/** @type {Column<Member>[]} */
const columns = [
  { label: 'Node', className: 'shrink', renderCell: (member) => h('span.user-text', {}, member.address) },
  { label: 'Role', className: 'shrink desktop-only', renderCell: (member) => member.role },
  { label: 'State', className: 'shrink', renderCell: renderMemberState },
  {
    label: 'Problem',
    className: 'grow desktop-only',
    renderCell: (member) => member.problem && h('span.user-text', {}, formatError(member.problem)),
  },
  {
    label: 'Behind',
    className: 'number desktop-only',
    renderCell: (member) => renderNumber(member.behind_bytes, formatBytes),
  },
  { label: 'Version', className: 'shrink desktop-only', renderCell: (member) => member.version },
];

/** @type {Column<Member>} */
const actionsColumn = {
  label: 'Actions',
  className: 'row-actions',
  renderCell: (member) =>
    member.role === 'leader'
      ? renderButton('Step down', stepDown, 'small')
      : renderButton('Remove', () => removeMember(member), 'small danger'),
};

/** @returns {import('../app/pages.js').View} */
export function createClusterView() {
  return {
    async load(sessionContext) {
      /** @type {Cluster} */
      const cluster = await getJSON('api/cluster');
      const isAdministrator = hasTag(sessionContext, 'administrator');
      if (cluster.members.length === 0) return renderSingleNode;
      return () => [
        renderHeading({
          title: 'Cluster',
          description: 'Every node holds all the data, and the leader serves it.',
          actions: isAdministrator && renderButton('Add a node', addMember, 'primary'),
        }),
        renderStats([
          ['Nodes', formatCount(cluster.members.length), 'members'],
          ['Up', formatCount(cluster.members.filter((member) => member.reachable).length), 'seen by the leader'],
          [
            'Voting',
            formatCount(cluster.members.filter((member) => member.role !== 'joining').length),
            'most must be up',
          ],
          ['Can lose', formatPlural(cluster.tolerance, 'node'), 'and still serve'],
          ['Term', formatCount(cluster.term), 'rises in elections'],
          ['Log', formatBytes(cluster.log_bytes), 'on the leader'],
        ]),
        renderPanel(
          'Members',
          renderTable(
            cluster.members,
            (member) => member.address,
            isAdministrator ? [...columns, actionsColumn] : columns,
          ),
        ),
      ];
    },
  };
}

/**
 * Renders a notice if any member is unreachable.
 * @param {Cluster} cluster
 */
export function renderUnreachableNotice({ members, tolerance }) {
  const unreachableCount = members.filter((member) => !member.reachable).length;
  return (
    unreachableCount > 0 &&
    renderNotice(
      tolerance > 0 ? 'warning' : 'error',
      `${formatPlural(unreachableCount, 'node')} of the cluster cannot be reached.`,
      tolerance > 0
        ? `The broker can lose ${formatCount(tolerance)} more.`
        : 'The loss of one more may stop the broker.',
      renderLinkButton('See the cluster', buildLink('cluster')),
    )
  );
}

function renderSingleNode() {
  const explanation =
    'To survive the loss of a machine, start three with --cluster-listen, --cluster-peers and --cluster-secret.';
  return [
    renderHeading({ title: 'Cluster' }),
    h('section.panel', {}, renderEmptyState('This is a single node', explanation)),
  ];
}

/** @param {Member} member */
function renderMemberState(member) {
  if (!member.reachable) return renderStatus('error', 'Away');
  if (member.copying) return renderStatus('warning', `Copied ${formatBytes(member.copied_bytes)}`);
  return renderStatus(member.problem || member.role === 'joining' ? 'warning' : 'success', 'Up');
}

function addMember() {
  const hint = 'Its --cluster-listen. It gets a copy of the data, and then a vote.';
  showConfirmDialog({
    title: 'Add a node',
    body: renderTextField('Address', 'address', { required: true, placeholder: 'host:25672', hint }),
    confirmLabel: 'Add',
    async onConfirm({ address }) {
      await sendMutation('PUT', encodePath`api/cluster/members/${address}`);
      return `Added ${address}.`;
    },
  });
}

/** @param {Member} member */
function removeMember({ address }) {
  showConfirmDialog({
    title: `Remove ${address}?`,
    body: h('p', {}, 'It gets no more messages and no longer votes. Clients that came through it are disconnected.'),
    confirmLabel: 'Remove',
    danger: true,
    async onConfirm() {
      await sendMutation('DELETE', encodePath`api/cluster/members/${address}`);
      return `Removed ${address}.`;
    },
  });
}

function stepDown() {
  showConfirmDialog({
    title: 'Have another node lead?',
    body: h('p', {}, 'Every client must reconnect, and transient messages are lost.'),
    confirmLabel: 'Step down',
    danger: true,
    async onConfirm() {
      await sendMutation('POST', 'api/cluster/step-down');
      return 'The leader is stepping down.';
    },
  });
}
