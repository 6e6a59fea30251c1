// @ts-check
// Brings the parts of the page that Python wrote up to date. Only what differs between its old page
// and its new one is touched, so whatever the scripts and the reader have done to the rest stays.

/** @type {WeakMap<Node, ChildNode>} From a node as Python wrote it to the one on screen. */
const shownAs = new WeakMap();

/**
 * @param {Node} written
 * @param {ChildNode} shown Its exact copy.
 */
function pair(written, shown) {
  shownAs.set(written, shown);
  for (const [place, child] of written.childNodes.entries()) pair(child, shown.childNodes[place]);
}

/** @param {Node} node */
const kindOf = (node) =>
  node instanceof Element ? [node.tagName, node.id, node.getAttribute("data-benchmark")].join() : node.nodeName;

/**
 * @param {Element} before
 * @param {Element} after
 * @param {Element} shown
 */
function patchElement(before, after, shown) {
  for (const name of before.getAttributeNames()) if (!after.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of after.attributes)
    if (before.getAttribute(name) !== value) shown.setAttribute(name, value);
  const unmatched = Map.groupBy(before.childNodes, kindOf);
  /** @type {ChildNode | undefined} */
  let previous;
  for (const child of after.childNodes) {
    const twin = unmatched.get(kindOf(child))?.shift();
    if (twin) patch(twin, child);
    else pair(child, document.importNode(child, true));
    const node = shownAs.get(child);
    // A script may have put something else in its stead.
    if (!node || (twin && node.parentNode !== shown)) continue;
    // Moving an element would cost it the focus, so one that is in order stays, and the text goes around it.
    const isInOrder = !previous || previous.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    const next = previous ? previous.nextSibling : shown.firstChild;
    if (node !== next && !(twin instanceof Element && isInOrder)) shown.insertBefore(node, next);
    previous = node;
  }
  for (const gone of [...unmatched.values()].flat()) shownAs.get(gone)?.remove();
}

/**
 * @param {Node} before
 * @param {Node} after
 */
function patch(before, after) {
  const shown = shownAs.get(before);
  if (!shown) return;
  shownAs.set(after, shown);
  if (before instanceof Element && after instanceof Element && shown instanceof Element)
    patchElement(before, after, shown);
  else if (before.nodeValue !== after.nodeValue) shown.nodeValue = after.nodeValue;
}

/** @param {Document} page */
const partsOf = (page) => [...page.querySelectorAll("body > nav, body > main")];

// Taken as the module loads, before any script has filled in the page.
let written = partsOf(document).map((shown) => {
  const copy = shown.cloneNode(true);
  pair(copy, shown);
  return copy;
});

/** @param {Document} page */
export function takeMarkup(page) {
  // Copies, which don't hold on to the rest of that page.
  const parts = partsOf(page).map((part) => document.importNode(part, true));
  for (const [place, part] of parts.entries()) patch(written[place], part);
  written = parts;
}
