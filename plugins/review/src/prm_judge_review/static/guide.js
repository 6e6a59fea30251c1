// @ts-check
// What the first page, the verdict and the count of labels share.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * The text, with what stands between backticks as code.
 * @param {string} text
 */
export const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));

/**
 * Replaces an element's children, unless they read the same: a selection or the focus would be lost.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function fill(parent, children) {
  const fresh = element("div", {}, ...children);
  if (fresh.innerHTML !== parent.innerHTML) parent.replaceChildren(...fresh.childNodes);
  parent.hidden = !children.length;
}
