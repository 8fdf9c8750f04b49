import { requestRefresh } from '../app/event_bus.js';
import { h, patchChildren } from './dom.js';
import { createForm } from './form.js';
import { showToast } from './toast.js';

/** @import { Renderable } from './dom.js' */
/** @import { FormValues } from './form.js' */

/**
 * Opens a modal form that calls options.onConfirm on submit. If that throws, the dialog stays open and shows the error.
 * @param {object} options
 * @param {string} options.title
 * @param {Renderable} options.body
 * @param {string} options.confirmLabel the label of the submit button
 * @param {boolean} [options.danger] focuses Cancel, so that an accidental Enter does not confirm a destructive action
 * @param {(values: FormValues, form: HTMLFormElement) => Promise<string | void>} options.onConfirm resolves to the
 *   text of a success toast, if any
 */
export function showConfirmDialog({ title, body, confirmLabel, danger = false, onConfirm }) {
  const dialog = createDialog(title);
  const renderForm = createForm(async (values, element) => {
    // A closed dialog cannot display the error, so use a toast.
    const successMessage = await onConfirm(values, element)
      .catch((error) => {
        if (!dialog.open) showToast(`${confirmLabel} failed: ${error.message}`, 'error');
        throw error;
      })
      .finally(requestRefresh);
    dialog.close();
    if (successMessage) showToast(successMessage);
  }, renderDialog);

  function renderDialog() {
    patchChildren(dialog, [
      h('h2.user-text', {}, title),
      renderForm(body, [
        h('button.button', { type: 'button', autofocus: danger, onclick: () => dialog.close() }, 'Cancel'),
        h('button.button.primary', { type: 'submit', class: danger && 'danger' }, confirmLabel),
      ]),
    ]);
  }
  renderDialog();
  dialog.showModal();
}

/**
 * Opens a modal dialog that displays body until the user closes it.
 * @param {string} title
 * @param {Renderable} body
 */
export function showInfoDialog(title, body) {
  const dialog = createDialog(title);
  patchChildren(dialog, [
    h('h2.user-text', {}, title),
    h(
      'div.form',
      {},
      h('div.fields', {}, body),
      h('div.actions', {}, h('button.button.primary', { type: 'button', onclick: () => dialog.close() }, 'Done')),
    ),
  ]);
  dialog.showModal();
}

export function closeDialogs() {
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
}

/** @param {string} title */
function createDialog(title) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  return dialog;
}
