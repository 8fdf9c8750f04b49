import { encodePath, sendMutation, sendRequest } from '../api/client.js';
import { requestRender } from '../app/event_bus.js';
import { getCurrentRoute } from '../app/router.js';
import { formatPlural } from '../text/format.js';
import { renderHeading, renderPanel, renderPropertyList } from '../ui/components.js';
import { showConfirmDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { downloadFile } from '../ui/download.js';
import { renderSelect, renderTextField } from '../ui/fields.js';
import { createForm } from '../ui/form.js';

/** @typedef {{imported: Record<string, number>, skipped: string[], notes?: string[]}} ImportReport */

/** @param {string} scope */
const getEndpoint = (scope) =>
  scope === 'vhost' ? encodePath`api/definitions/${getCurrentRoute().vhost}` : 'api/definitions';

/** @param {string} label */
const renderScopeField = (label) =>
  renderSelect(label, 'scope', [
    ['broker', 'The whole broker'],
    ['vhost', `The virtual host ${getCurrentRoute().vhost}`],
  ]);

/** @returns {import('../app/pages.js').View} */
export function createDefinitionsView() {
  const renderExportForm = createForm(
    async ({ scope }) => downloadFile('definitions.json', await (await sendRequest(getEndpoint(scope), {}, {})).blob()),
    requestRender,
  );
  const renderImportForm = createForm(
    ({ scope }, element) => previewImport(getEndpoint(scope), element.file.files[0]),
    requestRender,
  );
  const render = () => [
    renderHeading({
      title: 'Definitions',
      description: 'Everything but the messages, in a file that RabbitMQ also reads and writes.',
    }),
    h(
      'div.two-columns',
      {},
      renderPanel(
        'Export',
        renderExportForm(
          [
            renderScopeField('From'),
            h('p.description', {}, 'The file of a whole broker holds the password hashes of its users.'),
          ],
          h('button.button', { type: 'submit' }, 'Download'),
        ),
      ),
      renderPanel(
        'Import',
        renderImportForm(
          [
            renderScopeField('Into'),
            renderTextField('File', 'file', { type: 'file', accept: '.json,application/json', required: true }),
          ],
          h('button.button', { type: 'submit' }, 'Check the file'),
        ),
      ),
    ),
  ];
  return { load: async () => render };
}

/**
 * @param {string} title
 * @param {string[]} lines
 */
const renderLines = (title, lines) =>
  lines.length > 0 && [
    h('b', {}, title),
    h(
      'ul.report-list',
      {},
      lines.map((line) => h('li.user-text', {}, line)),
    ),
  ];

/**
 * Imports file as a dry run, shows the report, and imports it if the user confirms.
 * @param {string} endpoint
 * @param {File} file
 */
async function previewImport(endpoint, file) {
  const params = { skip_unsupported: 'true' }; // the dialog lists the skipped definitions
  /** @type {ImportReport} */
  const {
    imported,
    skipped,
    notes = [],
  } = await sendMutation('POST', endpoint, file, { params: { ...params, dry_run: 'true' } });
  const totalCount = Object.values(imported).reduce((sum, n) => sum + n, 0);
  showConfirmDialog({
    title: `Import ${file.name}?`,
    body: [
      h('p', {}, 'Nothing is deleted. Users, permissions and policies of the same names are replaced.'),
      renderPropertyList(Object.entries(imported).map(([kind, n]) => [kind, n || undefined])),
      renderLines('Left out', skipped),
      renderLines('Imported in another form', notes),
    ],
    confirmLabel: 'Import',
    onConfirm: () =>
      sendMutation('POST', endpoint, file, { params }).then(
        () => `Imported ${formatPlural(totalCount, 'definition')}.`,
      ),
  });
}
