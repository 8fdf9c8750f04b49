import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { buildLink, getCurrentRoute } from '../app/router.js';
import { formatPlural } from '../text/format.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { runWithToast } from '../ui/toast.js';

/** @param {string} name */
export function closeConnection(name) {
  runWithToast(async () => {
    /** @type {import('../api/types.js').Channel[]} */
    const channels = await getJSON(encodePath`api/connections/${name}/channels`);
    const unackedCount = channels.reduce((sum, channel) => sum + channel.messages_unacknowledged, 0);
    showConfirmDialog({
      title: 'Close this connection?',
      body: h(
        'p.user-text',
        {},
        `This closes ${name}, with ${formatPlural(channels.length, 'channel')}, and puts `,
        h('b', {}, formatPlural(unackedCount, 'unacknowledged message')),
        ' back. The client may connect again.',
      ),
      confirmLabel: 'Close connection',
      danger: true,
      async onConfirm() {
        await sendMutation('DELETE', encodePath`api/connections/${name}`, undefined, {
          headers: { 'X-Reason': 'Closed from the console' },
        });
        if (getCurrentRoute().page === 'connections') location.assign(buildLink('connections'));
        return 'Closed the connection.';
      },
    });
  });
}
