// @ts-check
// Who owns the keyboard. A key goes to the first of these that has a use for it:
//
// 1. The control with the focus. A text box or a menu takes every key. Any other takes the keys
//    that work it, unless it was merely clicked.
// 2. A box with `data-keeps-keys` that was begun and not left by Esc or Tab, wherever the pointer
//    has been since. Enter submits its form.
// 3. The page's shortcuts.

import { isBusy } from "./requests.js";

/** @typedef {Record<string, (event: KeyboardEvent) => unknown>} Keys By `event.key`, in lower case. */
/** @typedef {HTMLInputElement | HTMLTextAreaElement} Box */

const NOT_TEXT = "[type=button], [type=submit], [type=checkbox], [type=radio], [type=range]";
const TYPING_PAUSE_MS = 1000;

/** @type {Box | null} */
let writingIn = null;
/** @type {EventTarget | null} */
let clicked = null;
let isPointing = false;
let cutOffAt = -Infinity;

/**
 * @param {EventTarget | null} target
 * @returns {target is Box}
 */
export const isBox = (target) =>
  target instanceof HTMLTextAreaElement || (target instanceof HTMLInputElement && !target.matches(NOT_TEXT));

/** Gives the keyboard back to the shortcuts. */
export function stopWriting() {
  writingIn = null;
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

/**
 * Gives the keyboard to a box, at the end of its text.
 * @param {Box} box
 */
export function writeOn(box) {
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

/**
 * @param {EventTarget | null} control
 * @param {string} key
 */
function hasUseFor(control, key) {
  if (!(control instanceof Element)) return false;
  if (control.matches("select") || isBox(control)) return true;
  if (key.startsWith("arrow")) return control.matches("[type=radio]");
  if (control === clicked) return false;
  if (key === "enter") return control.matches("button, summary, a");
  return key === " " && control.matches("button, summary, input:not([type=range])");
}

/**
 * The page may take the focus from a box as it moves on. The rest of the words are no shortcuts.
 * @param {KeyboardEvent} event
 */
function isCutOffTyping({ timeStamp }) {
  const isRest = !writingIn && timeStamp - cutOffAt < TYPING_PAUSE_MS;
  if (isRest || (writingIn && isBusy())) cutOffAt = timeStamp;
  return isRest;
}

/**
 * @param {KeyboardEvent} event
 * @param {Keys} keys
 */
function onKey(event, keys) {
  const [key, { target }] = [event.key.toLowerCase(), event];
  isPointing = false;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "tab") {
    writingIn = clicked = null;
  } else if (key === "escape" && (writingIn || hasUseFor(target, key) || !keys.escape)) {
    cutOffAt = -Infinity;
    stopWriting();
  } else if (isCutOffTyping(event) || (target !== writingIn && hasUseFor(target, key))) {
    // The browser gives it to the control, if any has the focus.
  } else if (writingIn) {
    writingIn.focus();
    if (key !== "enter" || event.shiftKey) return;
    event.preventDefault();
    if (!event.repeat) writingIn.form?.requestSubmit();
  } else if (Object.hasOwn(keys, key)) {
    event.preventDefault();
    // A held key must not answer one offer after another.
    if (!event.repeat || key.startsWith("arrow")) keys[key](event);
  }
}

/**
 * Call it once. Of the shortcuts, only the arrows repeat while they are held.
 * @param {Keys} keys
 */
export function connectKeys(keys) {
  // A browser's autofill sends a keydown without a key.
  addEventListener("keydown", (event) => event.key && onKey(event, keys));
  addEventListener("keyup", (event) => {
    // Firefox presses a focused button when Space is let go, even if its keydown was taken.
    if (event.key === " " && keys[" "] && !hasUseFor(event.target, " ")) event.preventDefault();
  });
  addEventListener("pointerdown", () => {
    isPointing = true;
    clicked = document.activeElement;
  });
  addEventListener("focusin", ({ target }) => {
    if (isPointing) clicked = target;
    if (isBox(target)) writingIn = target.matches("[data-keeps-keys]") ? target : null;
  });
  addEventListener("change", ({ target }) => {
    // Whoever chose with the pointer is done with the menu.
    if (isPointing && target instanceof HTMLSelectElement) target.blur();
  });
}
