// @ts-check
// The page's state, which lives in its address so that a link restores it.
import { find, focus, pathOf } from "report/place.js";

/** @import { Where } from "report/data.js" */

/** @returns {Record<string, string | undefined>} */
const read = (address = location.hash) => Object.fromEntries(new URLSearchParams(address.slice(1)));
export let state = read();
/** @type {[keys: string[], react: () => void][]} */
let watchers = [];

/** What picks cases in the explorer, and what it shows of them. */
export const FILTERS = ["q", "benchmark", "policy", "task", "outcome", "stage", "reason", "bin", "reached", "set"];
export const SELECTION = ["case", "vs", "t", "point"];

/** @param {Where} values */
function addressOf(values) {
  const entries = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries.map(([key, value]) => [key, String(value)]))}`;
}

/** @param {string[]} keys */
export const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));

/**
 * The address that shows just these cases in the explorer.
 * @param {Where} where
 */
export const linkTo = (where) => addressOf({ ...where, view: "explorer" });

/**
 * Call `react` now, and whenever one of `keys` changes.
 * @param {string[]} keys
 * @param {() => void} react
 */
export function watch(keys, react) {
  watchers.push([keys, react]);
  react();
}

/** Before the page is filled in anew, when every part asks to watch again. */
export function forgetWatchers() {
  watchers = [];
}

/** @param {string[]} always */
function adopt(always = []) {
  const before = state;
  state = read();
  for (const [keys, react] of watchers) {
    if (keys.some((key) => before[key] !== state[key] || always.includes(key))) react();
  }
}

/**
 * A step of the history that has a state has been here before. That holds the focus with which it was left.
 * @param {Where} changes
 */
const rewrite = (changes) => history.replaceState(history.state ?? {}, "", addressOf({ ...state, ...changes }));

/**
 * Write to the address what the page already shows.
 * @param {Where} changes
 */
export function record(changes) {
  rewrite(changes);
  state = read();
}

/** @param {Where} changes */
export function update(changes) {
  rewrite(changes);
  adopt();
}

const view = () => document.getElementById(state.view ?? "");

export function scrollToView() {
  view()?.scrollIntoView();
}

/**
 * Follow a link, keeping the rest of the state, as a new step that Back undoes.
 * @param {string} address
 * @param {Element | null} from What gets the focus back.
 */
export function go(address, from = document.activeElement) {
  const changes = read(address);
  const picking = [...FILTERS, ...SELECTION];
  const replaced = picking.some((key) => key in changes) ? picking : [];
  history.replaceState({ focus: pathOf(from) }, "");
  history.pushState({}, "", addressOf({ ...state, ...cleared(replaced), ...changes }));
  adopt(replaced);
  scrollToView();
  focus(view());
}

// Unlike "hashchange", this comes at once, so nothing can write the old state over the new address.
addEventListener("popstate", () => {
  adopt();
  // Back and Forward restore the scroll position themselves.
  if (history.state) focus(find(history.state.focus) ?? view() ?? document.querySelector("main"));
  else scrollToView();
});

addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const address = link?.getAttribute("href");
  if (!address?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(address, link);
});
