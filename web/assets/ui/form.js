import { formatError } from '../text/format.js';
import { h } from './dom.js';

/** @import { Renderable } from './dom.js' */

/** @typedef {Record<string, string>} FormValues an unchecked checkbox has no entry */

/**
 * Returns the render function of a form that ignores submits while one is pending, and displays the error that submit
 * throws.
 * @param {(values: FormValues, form: HTMLFormElement) => Promise<unknown>} submit
 * @param {() => void} rerender
 * @returns {(fields: Renderable, buttons: Renderable) => Renderable}
 */
export function createForm(submit, rerender) {
  let submitting = false;
  let errorMessage = '';

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submitting) return;
    const element = /** @type {HTMLFormElement} */ (event.currentTarget);
    submitting = true;
    errorMessage = '';
    rerender();
    try {
      await submit(/** @type {FormValues} */ (Object.fromEntries(new FormData(element))), element);
    } catch (error) {
      errorMessage = formatError(error);
    }
    submitting = false;
    rerender();
  }

  return (fields, buttons) =>
    h(
      'form.form',
      { onsubmit, 'aria-busy': submitting && 'true' },
      h('div.fields', {}, fields),
      errorMessage && h('p.form-error.user-text', { role: 'alert' }, errorMessage),
      h('div.actions', {}, buttons),
    );
}
