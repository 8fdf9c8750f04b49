import { requestRender } from '../app/event_bus.js';
import { decodeBase64, decodePrintableText, formatHexDump } from '../text/bytes.js';
import { formatBytes } from '../text/format.js';
import { isJSON, tokenizePrettyJSON } from '../text/json.js';
import { renderButton } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { downloadFile } from '../ui/download.js';

const maxDisplayBytes = 32 * 1024;

/** @param {string} base64 */
export const getDecodedSize = (base64) => (base64.length / 4) * 3 - base64.slice(-2).replace(/[^=]/g, '').length;

/**
 * Renders a prefix of the body on one line.
 * @param {string} base64
 */
export function renderPreview(base64) {
  const prefix = decodeBase64(base64.slice(0, 320));
  // The prefix may end inside a UTF-8 sequence, so try trimming up to 3 bytes.
  const text = [0, 1, 2, 3]
    .map((trimCount) =>
      decodePrintableText(prefix.subarray(0, base64.length > 320 ? prefix.length - trimCount : undefined)),
    )
    .find(Boolean);
  return text?.replace(/\s+/g, ' ') ?? h('span.dimmed', {}, base64 ? 'binary' : 'empty');
}

/**
 * Returns the render function of a viewer with JSON, text and hex formats. The initial format is detected from the
 * content.
 * @param {string} base64
 */
export function createBodyViewer(base64) {
  const content = decodeBase64(base64);
  const text = decodePrintableText(content);
  const prefix = new TextDecoder().decode(content.subarray(0, maxDisplayBytes));
  const renderers = {
    JSON: () =>
      tokenizePrettyJSON(prefix).map((token) =>
        token.kind ? h('span', { class: `json-${token.kind}` }, token.text) : token.text,
      ),
    Text: () => prefix,
    Hex: () => formatHexDump(content.subarray(0, maxDisplayBytes)),
  };
  /** @type {(keyof typeof renderers)[]} */
  const availableFormats = text !== undefined && isJSON(text) ? ['JSON', 'Text', 'Hex'] : ['Text', 'Hex'];
  let selectedFormat = text === undefined ? 'Hex' : availableFormats[0];
  let renderedBody = renderers[text === undefined ? 'Hex' : availableFormats[0]]();

  /** @param {keyof typeof renderers} format */
  function selectFormat(format) {
    selectedFormat = format;
    renderedBody = renderers[format]();
    requestRender();
  }

  return () =>
    h(
      'div.body',
      {},
      h(
        'div.actions',
        {},
        h(
          'div.segmented-control',
          { role: 'group', 'aria-label': 'Format' },
          availableFormats.map((format) =>
            h(
              'button',
              {
                type: 'button',
                'aria-pressed': String(format === selectedFormat),
                onclick: () => selectFormat(format),
              },
              format,
            ),
          ),
        ),
        h(
          'small',
          {},
          content.length > maxDisplayBytes &&
            `The first ${formatBytes(maxDisplayBytes)} of ${formatBytes(content.length)}`,
        ),
        renderButton('Download', () => downloadFile('message', content), 'small'),
      ),
      h('pre', { tabindex: 0, class: selectedFormat === 'Hex' && 'hex' }, renderedBody),
    );
}
