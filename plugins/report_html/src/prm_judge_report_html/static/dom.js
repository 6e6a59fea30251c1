// Build elements. Text always goes in as text, never as markup.
import { CONTROLS, focus } from "report/place.js";

export const $ = (selector, root = document) => root.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, children);
}

const nameOf = (control) => control.ariaLabel ?? control.textContent;

/**
 * Replace a node's children. Lists are flattened; null, false and "" are left out.
 * Focus passes to the new control of the same name or, failing that, to the node.
 */
export function fill(node, ...children) {
  const focused = node.isConnected && node !== document.activeElement && node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  if (focused) focus([...node.querySelectorAll(CONTROLS)].find((one) => !one.disabled && nameOf(one) === nameOf(focused)) ?? node);
  return node;
}

export const download = (href, title, suffix) =>
  element("a", { href, download: `${title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-")}.${suffix}` }).click();

export const span = (className, ...children) => element("span", { className }, children);

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

/** `choices` are [value, text] pairs. A link may ask for a value that is none of them. */
export function select(label, choices, value, onChange) {
  const lacking = choices.some(([choice]) => String(choice) === String(value)) ? [] : [[value, `${value} (not found)`]];
  const options = [...choices, ...lacking].map(([choice, text]) => element("option", { value: choice }, text));
  const node = element("select", { "aria-label": label }, options);
  node.value = value;
  node.onchange = () => onChange(node.value);
  return node;
}

export function selectOrAll(label, all, names, value, onChange) {
  const choices = [["", all], ...[...new Set(names)].map((name) => [name, name])];
  return select(label, choices, value ?? "", onChange);
}

export function searchBox(label, onInput) {
  const node = element("input", { type: "search", placeholder: label, "aria-label": label });
  node.oninput = () => onInput(node.value);
  return node;
}

export function facts(pairs) {
  return pairs.map(([name, value, title]) =>
    element("div", { title, "data-fact": name }, element("dt", {}, name), element("dd", {}, value)),
  );
}

export function pager(total, page, size, onPage) {
  if (total <= size) return null;
  const last = Math.min(total, (page + 1) * size);
  return element(
    "div",
    { className: "pager" },
    button("‹", () => onPage(page - 1), { disabled: page === 0, "aria-label": "Previous page" }),
    `${page * size + 1}–${last} of ${total.toLocaleString("en")}`,
    button("›", () => onPage(page + 1), { disabled: last === total, "aria-label": "Next page" }),
  );
}

export const pageOf = (items, page, size) => items.slice(page * size, (page + 1) * size);
