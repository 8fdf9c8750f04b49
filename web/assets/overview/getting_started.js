import { buildQueryString, getCurrentRoute } from '../app/router.js';
import { declareQueue } from '../queues/actions.js';
import { renderButton, renderPanel } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderSnippet } from '../ui/snippet.js';

/**
 * Quotes word for a POSIX shell if it contains special characters.
 * @param {string} word
 */
const quoteShellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {string} user */
export function renderGettingStarted(user) {
  const { vhost } = getCurrentRoute();
  const curl = `curl -u ${user === 'guest' ? 'guest:guest' : quoteShellWord(user)}`;
  const buildQueueURL = (/** @type {string} */ subpath) =>
    quoteShellWord(
      new URL(`v1/queues/${subpath}${buildQueryString({ vhost: vhost === '/' ? '' : vhost })}`, document.baseURI).href,
    );
  const steps = [
    ['Declare a queue', `${curl} -X PUT ${buildQueueURL('jobs')}`],
    ['Publish a message', `${curl} ${buildQueueURL('jobs/messages')} --json '{"resize": "cat.png"}'`],
    ['Take it, with a receipt', `${curl} -X POST ${buildQueueURL('jobs/consume')}`],
    ['Acknowledge the receipt', `${curl} ${buildQueueURL('jobs/ack')} --json '{"receipts": ["RECEIPT"]}'`],
  ];
  return renderPanel(
    'Send your first message',
    h(
      'ol.steps',
      {},
      steps.map(([label, command]) => h('li', {}, h('span', {}, label), renderSnippet(command))),
    ),
    renderButton('New queue', declareQueue, 'small'),
  );
}
