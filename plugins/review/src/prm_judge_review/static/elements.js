// @ts-check
// Finding, filling and making a page's elements. Text always goes in as text.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [kind] Such as `HTMLInputElement`, to read its `value`.
 * @returns {T}
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof (kind ?? HTMLElement))) throw new Error(`The page has no such element: #${id}`);
  return /** @type {T} */ (found);
}

/**
 * Shows the text, or hides the element if there is none.
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  const element = byId(id);
  // A screen reader would read an alert out again.
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/**
 * A button with its key, if it has one.
 * @param {string} text
 * @param {string} [key]
 */
export function choice(text, key) {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.append(withText("span", text));
  if (key) button.append(" ", withText("kbd", key.length > 1 ? key : key.toUpperCase()));
  return button;
}

/**
 * A key's action: the button's, while it is shown.
 * @param {string} id
 */
export const press = (id) => () => {
  const button = document.getElementById(id);
  if (button?.checkVisibility()) button.click();
};

/**
 * @param {string} tag
 * @param {string} textContent
 */
const withText = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
