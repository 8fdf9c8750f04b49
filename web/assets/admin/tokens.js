import { encodePath, getJSON, sendMutation } from '../api/client.js';
import { getCredential } from '../api/credential.js';
import { buildBasicAuthHeaders } from '../app/session.js';
import { hasTag } from '../app/session_context.js';
import { renderButton, renderHeading, renderRelativeTime, renderTags } from '../ui/components.js';
import { showConfirmDialog, showInfoDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { renderFieldRow, renderSelect, renderTextField } from '../ui/fields.js';
import { renderSnippet } from '../ui/snippet.js';
import { renderTable } from '../ui/table.js';

/** @import { Token } from '../api/types.js' */
/** @import { SessionContext } from '../app/session_context.js' */

/** @type {import('../ui/table.js').Column<Token>[]} */
const columns = [
  {
    label: 'Token',
    className: 'grow',
    renderCell: (token) => [
      h('span.user-text', {}, token.description || token.id),
      renderTags([token.id === getCredential()?.id && 'this session']),
    ],
  },
  { label: 'User', renderCell: (token) => token.user },
  { label: 'Created', className: 'number desktop-only', renderCell: (token) => renderRelativeTime(token.created_at) },
  {
    label: 'Expires',
    className: 'number desktop-only',
    renderCell: (token) => (token.expires_at ? renderRelativeTime(token.expires_at) : 'never'),
  },
  {
    label: 'Actions',
    className: 'row-actions',
    renderCell: (token) => renderButton('Revoke', () => revokeToken(token), 'small danger'),
  },
];

/** @returns {import('../app/pages.js').View} */
export function createTokensView() {
  return {
    async load(sessionContext) {
      const tokens = await getJSON('api/tokens');
      return () => [
        renderHeading({
          title: 'Tokens',
          description: 'A bearer token has all the rights of its user, until it expires or is revoked.',
          actions: renderButton('New token', () => createToken(sessionContext), 'primary'),
        }),
        h(
          'section.panel',
          {},
          renderTable(tokens, (token) => token.id, columns),
        ),
      ];
    },
  };
}

/**
 * Only an administrator's session can create a token that expires after the session; other users must enter their
 * password.
 * @param {SessionContext} sessionContext
 */
function createToken(sessionContext) {
  const currentUser = sessionContext.user.name;
  showConfirmDialog({
    title: 'New token',
    body: [
      renderTextField('What it is for', 'description', { required: true }),
      renderFieldRow(
        hasTag(sessionContext, 'administrator')
          ? renderTextField('User', 'user', { value: currentUser, required: true })
          : renderTextField('Your password', 'password', {
              type: 'password',
              required: true,
              autocomplete: 'current-password',
            }),
        renderSelect(
          'Lasts',
          'ttl',
          [
            ['24h', 'a day'],
            ['720h', '30 days'],
            ['8760h', 'a year'],
            ['', 'until it is revoked'],
          ],
          { value: '720h' },
        ),
      ),
    ],
    confirmLabel: 'Create',
    async onConfirm({ description, user, password, ttl }) {
      const headers = password ? buildBasicAuthHeaders(currentUser, password) : undefined;
      const { token } = await sendMutation(
        'POST',
        'api/tokens',
        { description, user, ttl: ttl || undefined },
        { headers },
      );
      showInfoDialog('Copy the token now', [
        h('p', {}, 'It cannot be shown again. Send it as ', h('code', {}, 'Authorization: Bearer TOKEN'), '.'),
        renderSnippet(token),
      ]);
    },
  });
}

/** @param {Token} token */
function revokeToken({ id, description }) {
  showConfirmDialog({
    title: `Revoke ${description || id}?`,
    body: h('p', {}, id === getCredential()?.id ? 'This signs you out.' : 'Whatever uses it is refused from now on.'),
    confirmLabel: 'Revoke',
    danger: true,
    onConfirm: () => sendMutation('DELETE', encodePath`api/tokens/${id}`).then(() => 'Revoked.'),
  });
}
