import { h } from '../ui/dom.js';
import { renderTextField } from '../ui/fields.js';
import { createForm } from '../ui/form.js';
import { requestRefresh, requestRender } from './event_bus.js';
import { signIn } from './session.js';

const renderForm = createForm(({ user, password }) => signIn(user, password).then(requestRefresh), requestRender);

/** @param {string} signOutReason why the previous session ended, or '' if the user signed out */
export function renderSignInPage(signOutReason) {
  return h(
    'main.sign-in',
    { key: 'sign-in' },
    h('img', { src: 'assets/logo.svg', alt: '', width: 44, height: 44 }),
    h('h1', {}, 'Sign in to Sett'),
    h('p.description', {}, signOutReason || location.host),
    h(
      'div.panel',
      {},
      renderForm(
        [
          renderTextField('User', 'user', { required: true, autofocus: true, autocomplete: 'username' }),
          renderTextField('Password', 'password', {
            type: 'password',
            required: true,
            autocomplete: 'current-password',
          }),
        ],
        h('button.button.primary', { type: 'submit' }, 'Sign in'),
      ),
    ),
    h('a', { href: 'docs/' }, 'API reference'),
  );
}
