// Form controls.

import { encodePath, getJSON } from '../api/client.js';
import { getCurrentRoute } from '../app/router.js';
import { getInputValue, h, patchChildren } from './dom.js';

/** @import { Page } from '../api/types.js' */
/** @import { Renderable, Props } from './dom.js' */

const noAutocorrectProps = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };

/**
 * @param {string} label
 * @param {Renderable} control
 * @param {Renderable} [hint]
 */
function renderLabelledControl(label, control, hint) {
  return h('label.field', {}, h('span', {}, label), control, hint && h('small', {}, hint));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Props & {hint?: string}} [props]
 */
export function renderTextField(label, name, { hint, ...props } = {}) {
  return renderLabelledControl(label, h('input', { name, ...noAutocorrectProps, ...props }), hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Props & {hint?: string}} [props]
 */
export function renderTextArea(label, name, { hint, ...props } = {}) {
  return renderLabelledControl(label, h('textarea', { name, rows: 3, ...noAutocorrectProps, ...props }), hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {(string | [value: string, label: string])[]} options
 * @param {Props} [props]
 */
export function renderSelect(label, name, options, props = {}) {
  return renderLabelledControl(
    label,
    h(
      'select',
      { name, ...props },
      options.map((option) => {
        const [value, text] = typeof option === 'string' ? [option, option] : option;
        return h('option', { key: value, value }, text);
      }),
    ),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {boolean} checked
 * @param {string} [hint]
 */
export function renderCheckbox(label, name, checked, hint) {
  return h(
    'label.checkbox-field',
    {},
    h('input', { type: 'checkbox', name, checked }),
    h('span', {}, label),
    hint && h('small', {}, hint),
  );
}

/** @param {...Renderable} fields */
export const renderFieldRow = (...fields) => h('div.row', {}, fields);

/**
 * Renders a queue or exchange name input, with autocomplete suggestions from the broker.
 * @param {string} label
 * @param {string} name
 * @param {(form: HTMLFormElement) => string} getCollection returns `queues` or `exchanges`
 */
export function renderNameField(label, name, getCollection) {
  /** @param {Event} event */
  async function loadSuggestions(event) {
    const input = /** @type {HTMLInputElement & {form: HTMLFormElement, list: Element}} */ (event.currentTarget);
    const inputValue = getInputValue(event);
    /** @type {Page<{name: string}> | undefined} */
    const page = await getJSON(encodePath`api/${getCollection(input.form)}/${getCurrentRoute().vhost}`, {
      page: 1,
      page_size: 20,
      name: inputValue,
      columns: 'name',
    }).catch(() => undefined); // suggestions are optional, so errors are ignored
    if (page && input.list && input.value === inputValue)
      patchChildren(
        input.list,
        page.items.map((item) => h('option', { value: item.name })),
      );
  }
  const datalistID = `${name}-suggestions`;
  return [
    renderTextField(label, name, {
      required: true,
      list: datalistID,
      oninput: loadSuggestions,
      onfocus: loadSuggestions,
    }),
    h('datalist', { id: datalistID }),
  ];
}

/**
 * Renders a textarea of `name = value` lines, with one button per preset that appends its line.
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} presets the line to append, by button label
 * @param {string} [value]
 */
export function renderKeyValueField(label, name, presets, value = '') {
  /**
   * @param {Event} event
   * @param {string} line
   */
  function appendLine(event, line) {
    const textarea = /** @type {HTMLTextAreaElement} */ (
      /** @type {HTMLButtonElement} */ (event.currentTarget).form?.[name]
    );
    textarea.value = `${textarea.value.trimEnd()}\n${line}`.trimStart();
    textarea.focus();
    textarea.setSelectionRange(textarea.value.lastIndexOf('= ') + 2, textarea.value.length);
  }
  return h(
    'div',
    {},
    renderTextArea(label, name, { value, placeholder: 'name = value' }),
    h(
      'div.chips',
      {},
      Object.entries(presets).map(([text, line]) =>
        h('button', { type: 'button', onclick: (/** @type {Event} */ event) => appendLine(event, line) }, `+ ${text}`),
      ),
    ),
  );
}
