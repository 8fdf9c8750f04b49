// The application loop: loads and renders the view that the current route selects.

import { getErrorStatus } from '../api/client.js';
import { clearCredential, getCredential } from '../api/credential.js';
import { formatError } from '../text/format.js';
import { renderButton, renderEmptyState, renderNotice } from '../ui/components.js';
import { closeDialogs } from '../ui/dialog.js';
import { h, patchChildren } from '../ui/dom.js';
import { createView, findPage } from './pages.js';
import { buildLinkWithParams, getCurrentRoute } from './router.js';
import { loadSessionContext } from './session_context.js';
import { renderShell } from './shell.js';
import { renderSignInPage } from './sign_in.js';

/** @import { Renderable } from '../ui/dom.js' */
/** @import { SessionContext } from './session_context.js' */
/** @import { View } from './pages.js' */

/** @typedef {{key: string, view: View, render?: () => Renderable, error?: unknown}} ActiveView */

const refreshIntervalMs = 2000;

export class App {
  /** @type {SessionContext | undefined} */ sessionContext;
  /** @type {ActiveView | undefined} */ activeView;
  connectionError = '';
  paused = false;
  signOutReason = '';

  #root;
  #timer = 0;
  #loading = false;
  #refreshPending = false;

  /** @param {Element} root */
  constructor(root) {
    this.#root = root;
  }

  togglePause = () => {
    this.paused = !this.paused;
    this.refresh();
  };

  /**
   * Applies the current route and credential, then loads the view. Calls made during a load are coalesced into one more
   * load.
   */
  async refresh() {
    this.#syncRoute();
    this.#refreshPending = true;
    if (this.#loading) return;
    clearTimeout(this.#timer);
    this.#loading = true;
    while (this.#refreshPending) {
      this.#refreshPending = false;
      if (this.activeView) await this.#loadView(this.activeView);
      this.#syncRoute();
    }
    this.#loading = false;
    if (this.activeView && !document.hidden && (!this.paused || this.connectionError))
      this.#timer = setTimeout(() => this.refresh(), refreshIntervalMs);
  }

  #syncRoute() {
    const { page, name, vhost } = getCurrentRoute();
    const key = getCredential() ? JSON.stringify([getCredential()?.id, page, name, vhost]) : undefined;
    const previous = this.activeView;
    if (key !== previous?.key) {
      closeDialogs(); // their actions refer to the previous view
      previous?.view.close?.();
      this.activeView = key ? { key, view: createView(page, name) } : undefined;
      if (key) {
        this.signOutReason = '';
      } else {
        this.sessionContext = undefined;
        this.connectionError = '';
      }
    }
    this.render();
    if (previous && this.activeView !== previous) {
      this.#root.querySelector('aside [aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
      scrollTo(0, 0);
      if (!document.activeElement?.matches('select')) this.#root.querySelector('main')?.focus({ preventScroll: true });
    }
  }

  /** @param {ActiveView} activeView */
  async #loadView(activeView) {
    const sessionContext = await this.#loadSessionContext();
    if (!sessionContext || activeView !== this.activeView) return;
    if (
      !getCurrentRoute().query.has('vhost') &&
      sessionContext.vhosts.length > 0 &&
      !sessionContext.vhosts.includes('/')
    ) {
      location.replace(buildLinkWithParams({ vhost: sessionContext.vhosts[0] }));
      return;
    }
    try {
      activeView.render = await activeView.view.load(sessionContext);
      activeView.error = undefined;
    } catch (error) {
      activeView.error = error;
      if ([401, 403, 404].includes(getErrorStatus(error) ?? 0)) activeView.render = undefined;
    }
  }

  async #loadSessionContext() {
    const tokenID = getCredential()?.id;
    try {
      const sessionContext = await loadSessionContext();
      if (tokenID === getCredential()?.id) {
        this.sessionContext = sessionContext;
        this.connectionError = '';
      }
      return sessionContext;
    } catch (error) {
      if (tokenID !== getCredential()?.id) return undefined;
      if (getErrorStatus(error) === 401) {
        clearCredential();
        this.signOutReason = `Your session has ended. ${formatError(error)}`;
      } else {
        this.connectionError = formatError(error);
      }
      return undefined;
    }
  }

  render() {
    const { page, name } = getCurrentRoute();
    const alarmPrefix = this.sessionContext?.broker.alarms.length ? '⚠ Alarm · ' : '';
    document.title = this.activeView
      ? `${alarmPrefix}${name || (findPage(page)?.label ?? 'Not found')} · Sett`
      : 'Sign in · Sett';
    patchChildren(
      this.#root,
      this.activeView ? renderShell(this, this.#renderContent(this.activeView)) : renderSignInPage(this.signOutReason),
    );
  }

  /** @param {ActiveView} activeView */
  #renderContent({ key, render, error }) {
    if (render) {
      return h(
        'div.stack',
        { key },
        Boolean(error) &&
          !this.connectionError &&
          renderNotice('error', 'This view is out of date.', formatError(error)),
        render(),
      );
    }
    if (!error)
      return h('div.loading', { role: 'status' }, h('span.visually-hidden', {}, 'Loading'), h('i'), h('i'), h('i'));
    const title =
      { 401: 'Not allowed', 403: 'Not allowed', 404: 'Not found' }[getErrorStatus(error) ?? 0] ??
      'This view cannot be shown';
    return h(
      'section.panel',
      {},
      renderEmptyState(
        title,
        formatError(error),
        renderButton('Try again', () => this.refresh()),
      ),
    );
  }
}
