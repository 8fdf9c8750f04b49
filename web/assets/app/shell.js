// The application shell: the navigation menu, and the banners above every view.

import { formatError } from '../text/format.js';
import { renderButton, renderNotice } from '../ui/components.js';
import { getInputValue, h } from '../ui/dom.js';
import { renderIcon } from '../ui/icons.js';
import { runWithToast } from '../ui/toast.js';
import { requestRefresh } from './event_bus.js';
import { findPage, pageGroups } from './pages.js';
import { buildLink, getCurrentRoute } from './router.js';
import { signOut } from './session.js';
import { hasTag } from './session_context.js';

/** @import { Renderable } from '../ui/dom.js' */
/** @import { SessionContext } from './session_context.js' */

/**
 * @typedef {object} ShellState
 * @property {SessionContext} [sessionContext]
 * @property {string} connectionError
 * @property {boolean} paused
 * @property {() => void} togglePause
 */

/**
 * @param {ShellState} state
 * @param {Renderable} content
 */
export function renderShell(state, content) {
  const { sessionContext, connectionError } = state;
  return h(
    'div.shell',
    {},
    h(
      'button.skip-link',
      { type: 'button', onclick: () => document.querySelector('main')?.focus() },
      'Skip to the content',
    ),
    h(
      'aside',
      {},
      h(
        'a.brand',
        { href: buildLink('overview') },
        h('img', { src: 'assets/logo.svg', alt: '', width: 24, height: 24 }),
        'Sett',
      ),
      sessionContext && renderVHostSelector(sessionContext.vhosts),
      renderNavigation(sessionContext),
      renderAccount(state),
    ),
    h(
      'div.content-area',
      {},
      h(
        'div.banners',
        { role: 'alert' },
        connectionError &&
          renderNotice(
            'warning',
            'The broker is out of reach.',
            `${formatError(connectionError)} The console keeps trying.`,
          ),
        !connectionError &&
          sessionContext?.broker.alarms.map(({ resource, reason }) =>
            renderNotice(
              'error',
              `${resource === 'disk' ? 'Disk' : 'Memory'} alarm: publishers are blocked.`,
              formatError(reason),
            ),
          ),
      ),
      h('main.stack', { tabindex: -1, class: connectionError && 'stale' }, content),
    ),
  );
}

/** @param {string[]} vhosts */
function renderVHostSelector(vhosts) {
  const { page, vhost } = getCurrentRoute();
  const onchange = (/** @type {Event} */ event) =>
    location.assign(buildLink(page, '', { vhost: getInputValue(event) }));
  return h(
    'label.vhost',
    {},
    h('span', {}, 'Virtual host'),
    h(
      'select',
      { name: 'vhost-switch', value: vhost, onchange },
      [...new Set([...vhosts, vhost])].map((name) => h('option', { key: name, value: name }, name)),
    ),
  );
}

/** @param {SessionContext | undefined} sessionContext */
function renderNavigation(sessionContext) {
  const currentPage = findPage(getCurrentRoute().page);
  return h(
    'nav',
    { 'aria-label': 'Views' },
    pageGroups.map((group) =>
      h(
        'div',
        {},
        group.map(
          (page) =>
            (!page.requiredTag || (sessionContext && hasTag(sessionContext, page.requiredTag))) &&
            h(
              'a',
              { href: buildLink(page.id), 'aria-current': page === currentPage && 'page' },
              renderIcon(page.id),
              page.label,
            ),
        ),
      ),
    ),
    h('div', {}, h('a', { href: 'docs/', target: '_blank' }, renderIcon('docs'), 'API reference')),
  );
}

/** @param {ShellState} state */
function renderAccount({ sessionContext, connectionError, paused, togglePause }) {
  const [severity, label] =
    (connectionError && ['error', 'Offline']) || (paused ? ['warning', 'Paused'] : ['success', 'Live']);
  return h(
    'div.account',
    {},
    h(
      'button.status',
      { type: 'button', class: severity, title: paused ? 'Resume updates' : 'Pause updates', onclick: togglePause },
      label,
    ),
    h('span.user', {}, sessionContext?.user.name),
    renderButton(
      'Sign out',
      () => {
        runWithToast(signOut);
        requestRefresh();
      },
      'small',
    ),
  );
}
