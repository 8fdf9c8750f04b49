// A minimal virtual DOM. Views build VNodes with h(), and patchChildren() applies only the differences, which preserves
// focus, selection and scroll position across a refresh. Strings always become text nodes and are never parsed as HTML.

/** @typedef {{key?: string, [name: string]: unknown}} Props */
/** @typedef {VNode | string} VChild */
/** @typedef {VChild | number | false | null | undefined | RenderableList} Renderable */
/** @typedef {{length: number, [index: number]: Renderable}} RenderableList */

/**
 * A virtual element. It is a class, so that the instanceof check in flattenChildren never matches JSON from the broker.
 */
class VNode {
  /**
   * @param {string} tag
   * @param {Props} props
   * @param {VChild[]} children
   */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

const svgTags = new Set(['svg', 'path']);

/** @type {WeakMap<Node, VNode>} */
const vnodeByElement = new WeakMap();

/**
 * Creates a VNode (hyperscript). props.key identifies it among siblings that are added, removed or reordered.
 * @param {string} selector a tag and its classes, such as `td.number`
 * @param {Props} [props] attributes and `on...` handlers; a value of false or undefined omits the attribute
 * @param {...Renderable} children
 * @returns {VNode}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  const className = [...classes, props.class].filter(Boolean).join(' ');
  return new VNode(tag, { ...props, class: className || undefined }, flattenChildren(children));
}

/**
 * Flattens nested arrays. false, null and undefined become '', so that the siblings keep their indexes and their DOM
 * nodes.
 * @param {Renderable} child
 * @returns {VChild[]}
 */
function flattenChildren(child) {
  if (Array.isArray(child)) return child.flatMap(flattenChildren);
  if (child === false || child == null) return [''];
  return [child instanceof VNode ? child : String(child)];
}

/**
 * Updates the child nodes of parent to match content.
 * @param {Element} parent
 * @param {Renderable} content
 */
export function patchChildren(parent, content) {
  /** @type {Map<string, ChildNode>} */
  const unusedNodes = new Map();
  parent.childNodes.forEach((node, i) =>
    unusedNodes.set(computeNodeID(vnodeByElement.get(node) ?? '', i, unusedNodes), node),
  );

  const usedIDs = new Set();
  const nodes = flattenChildren(content).map((vchild, i) => {
    const id = computeNodeID(vchild, i, usedIDs);
    const node = unusedNodes.get(id) ?? createNode(vchild);
    usedIDs.add(id);
    unusedNodes.delete(id);
    patchNode(node, vchild);
    return node;
  });
  unusedNodes.forEach((node) => node.remove());
  reorderChildren(parent, nodes);
}

/**
 * @param {VChild} vchild
 * @param {number} index
 * @param {{has(id: string): boolean}} usedIDs
 */
function computeNodeID(vchild, index, usedIDs) {
  if (typeof vchild === 'string') return `${index}`;
  const keyedID = `${vchild.tag}=${vchild.props.key}`;
  return vchild.props.key === undefined || usedIDs.has(keyedID) ? `${vchild.tag}@${index}` : keyedID;
}

/**
 * @param {VChild} vchild
 * @returns {ChildNode}
 */
function createNode(vchild) {
  if (typeof vchild === 'string') return new Text();
  return svgTags.has(vchild.tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', vchild.tag)
    : document.createElement(vchild.tag);
}

/**
 * @param {ChildNode} node
 * @param {VChild} vchild
 */
function patchNode(node, vchild) {
  if (typeof vchild === 'string') {
    if (node.nodeValue !== vchild) node.nodeValue = vchild;
    return;
  }
  const element = /** @type {HTMLInputElement} */ (node);
  const previousProps = vnodeByElement.get(node)?.props ?? {};
  patchChildren(element, vchild.children); // before the props, because a select's value requires its options
  for (const name in { ...previousProps, ...vchild.props }) {
    if (name !== 'key' && previousProps[name] !== vchild.props[name]) setProp(element, name, vchild.props[name]);
  }
  vnodeByElement.set(node, vchild);
}

/**
 * @param {HTMLInputElement} element
 * @param {string} name
 * @param {unknown} value
 */
function setProp(element, name, value) {
  if (name.startsWith('on') || name === 'checked') Reflect.set(element, name, value);
  else if (name === 'style')
    element.style.cssText = String(value ?? ''); // the Content-Security-Policy blocks the style attribute
  else if (name === 'value' && element.matches('input, textarea, select')) element.value = String(value ?? '');
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : String(value));
}

/**
 * Puts the children of parent in the order of nodes. Moving a node clears its focus and selection, so a node that has
 * either is not moved; its siblings are.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function reorderChildren(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (next && node.isConnected && hasFocusOrSelection(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function hasFocusOrSelection(node) {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/**
 * Returns the value of event.currentTarget.
 * @param {Event} event
 */
export function getInputValue(event) {
  return /** @type {HTMLInputElement} */ (event.currentTarget).value;
}
