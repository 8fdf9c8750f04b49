// Renders exchange → binding → queue as nested lists. routing.css draws the connectors.

import { requestRender } from '../app/event_bus.js';
import { buildLink } from '../app/router.js';
import { formatCompact, formatCount } from '../text/format.js';
import { renderButton } from '../ui/components.js';
import { h } from '../ui/dom.js';
import { renderIcon } from '../ui/icons.js';
import { deleteBinding, formatBindingMatch, getBindingID, getExchangeDisplayName } from './bindings.js';

/** @import { Binding, Trace } from '../api/types.js' */
/** @import { Renderable } from '../ui/dom.js' */
/** @import { Branch, Graph } from './graph.js' */

const initialLimit = 12;
const limitIncrement = 100;

/** Returns the render function of a routing graph. It retains the limit of each list that the user has expanded. */
export function createRoutingGraph() {
  /** @type {Map<string, number>} */
  const limits = new Map();

  /**
   * Returns the items up to the limit of listID plus up to initialLimit highlighted items after it, and a button that
   * raises the limit.
   * @template T
   * @param {string} listID
   * @param {T[]} items
   * @param {(item: T) => boolean} isHighlighted
   * @returns {[T[], Renderable]}
   */
  function truncateList(listID, items, isHighlighted) {
    const limit = limits.get(listID) ?? initialLimit;
    const visible = [...items.slice(0, limit), ...items.slice(limit).filter(isHighlighted).slice(0, initialLimit)];
    const showMore = () => {
      limits.set(listID, limit + limitIncrement);
      requestRender();
    };
    return [
      visible,
      visible.length < items.length &&
        renderButton(`${formatCount(items.length - visible.length)} more`, showMore, 'small'),
    ];
  }

  /**
   * @param {Graph} graph
   * @param {string[]} roots
   * @param {Trace} [trace]
   */
  return (graph, roots, trace) => {
    const highlight = computeHighlight(trace);
    const expanded = new Set();

    /**
     * Renders the subtree of an exchange. Only its first occurrence is expanded, which also terminates cycles.
     * @param {string} name
     * @param {boolean} reached
     * @returns {Renderable}
     */
    function renderTree(name, reached) {
      const allBranches = expanded.has(name) ? [] : (graph.branches.get(name) ?? []);
      expanded.add(name);
      const [branches, moreButton] = truncateList(`from ${name}`, allBranches, (branch) =>
        highlight.includesBranch(name, branch),
      );
      const lastHighlightedIndex = branches.findLastIndex((branch) => highlight.includesBranch(name, branch));
      const exchangeType = graph.exchanges.get(name)?.type ?? 'missing';
      return h(
        'div.tree',
        { key: name },
        renderNode(
          'exchanges',
          getExchangeDisplayName(name),
          exchangeType.replace(/^x-/, ''),
          reached || lastHighlightedIndex >= 0,
        ),
        allBranches.length > 0 &&
          h(
            'ul',
            { class: lastHighlightedIndex >= 0 && 'highlighted' },
            branches.map((branch, i) => renderBranch(name, branch, i < lastHighlightedIndex)),
            moreButton && h('li', {}, h('div.binding-list', {}, moreButton)),
          ),
      );
    }

    /**
     * @param {string} source
     * @param {Branch} branch
     * @param {boolean} onPath whether the connector to a later highlighted branch passes this one
     */
    function renderBranch(source, branch, onPath) {
      const key = `${branch.toExchange} ${branch.alternate} ${branch.name}`;
      const highlighted = highlight.includesBranch(source, branch);
      const [bindings, moreButton] = truncateList(`${source} to ${key}`, branch.bindings, highlight.includesBinding);
      const depth = graph.depths.get(branch.name);
      return h(
        'li',
        { key, class: `${highlighted ? 'highlighted' : ''} ${onPath ? 'on-path' : ''}` },
        h(
          'div.binding-list',
          {},
          branch.alternate &&
            h('span.binding.alternate', { class: highlighted && 'highlighted' }, 'if nothing matches'),
          bindings.map((binding) => renderBinding(binding, highlight.includesBinding(binding))),
          moreButton,
        ),
        branch.toExchange
          ? renderTree(branch.name, highlighted)
          : renderNode('queues', branch.name, depth ? formatCompact(depth) : '', highlighted),
      );
    }

    const [visible, moreButton] = truncateList('roots', roots, () => false);
    return h(
      'div.routing-graph',
      { class: trace && 'tracing' },
      visible.map((root) => renderTree(root, root === trace?.exchanges[0])),
      moreButton,
    );
  };
}

/** @param {Trace | undefined} trace */
function computeHighlight(trace) {
  const matchedBindingIDs = new Set(trace?.bindings.map(getBindingID));
  const matchedEdges = new Set(
    trace?.bindings.map((binding) =>
      JSON.stringify([binding.source, binding.destination_type === 'exchange', binding.destination]),
    ),
  );
  // The default exchange routes by queue name, so trace.bindings has no entry for it.
  const queues = new Set(trace?.exchanges.includes('') ? trace.queues : []);
  return {
    includesBinding: (/** @type {Binding} */ binding) =>
      binding.source ? matchedBindingIDs.has(getBindingID(binding)) : queues.has(binding.destination),
    /**
     * @param {string} source
     * @param {Branch} branch
     */
    includesBranch(source, { name, toExchange, alternate }) {
      if (!trace) return false;
      if (alternate) return trace.alternates.some(({ from }) => from === source);
      return source ? matchedEdges.has(JSON.stringify([source, toExchange, name])) : queues.has(name);
    },
  };
}

/**
 * @param {'exchanges' | 'queues'} page
 * @param {string} name
 * @param {string} note
 * @param {boolean} highlighted
 */
function renderNode(page, name, note, highlighted) {
  return h(
    'a.node',
    { href: buildLink(page, name), title: name, class: `${page} ${highlighted ? 'highlighted' : ''}` },
    renderIcon(page),
    h('span', {}, name),
    h('small', {}, note),
    highlighted && h('span.visually-hidden', {}, ' (reached)'),
  );
}

/**
 * @param {Binding} binding
 * @param {boolean} highlighted
 */
function renderBinding(binding, highlighted) {
  const match = formatBindingMatch(binding);
  const label = `Unbind ${match} from ${binding.destination}`;
  return h(
    'span.binding',
    { key: getBindingID(binding), class: highlighted && 'highlighted' },
    match && binding.source ? h('code.user-text', {}, match) : h('i', {}, binding.source ? 'no key' : 'by its name'),
    binding.source &&
      h(
        'button',
        { type: 'button', title: 'Unbind', 'aria-label': label, onclick: () => deleteBinding(binding) },
        renderIcon('close'),
      ),
  );
}
