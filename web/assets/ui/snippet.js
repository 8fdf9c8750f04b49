import { renderButton } from './components.js';
import { h } from './dom.js';
import { runWithToast, showToast } from './toast.js';

/**
 * Renders text with a Copy button. Outside a secure context there is no Clipboard API, so the button is omitted; a
 * click selects all of text.
 * @param {string} text
 */
export function renderSnippet(text) {
  const copyText = () => runWithToast(() => navigator.clipboard.writeText(text).then(() => showToast('Copied.')));
  return h('div.snippet', {}, h('pre', {}, text), isSecureContext && renderButton('Copy', copyText, 'small'));
}
