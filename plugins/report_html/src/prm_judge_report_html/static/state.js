// The page's state, which lives in its address so that a link restores it.
import { focus } from "report/dom.js";

const read = (address = location.hash) => Object.fromEntries(new URLSearchParams(address.slice(1)));
export let state = read();
const watchers = [];

/** What picks cases in the explorer, and what it shows of them. */
export const FILTERS = ["q", "benchmark", "policy", "task", "outcome", "stage", "reason", "bin", "reached", "set"];
const SELECTION = ["case", "vs", "t", "point"];

function addressOf(values) {
  const entries = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

export const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));

/** The address that shows just these cases in the explorer. */
export const linkTo = (where) => addressOf({ ...where, view: "explorer" });

/** Call `react` now, and whenever one of `keys` changes. */
export function watch(keys, react) {
  watchers.push([keys, react]);
  react();
}

function adopt(always = []) {
  const before = state;
  state = read();
  const changed = (key) => before[key] !== state[key] || always.includes(key);
  for (const [keys, react] of watchers) if (keys.some(changed)) react();
}

const rewrite = (changes) => history.replaceState("visited", "", addressOf({ ...state, ...changes }));

/** Write to the address what the page already shows. */
export function record(changes) {
  rewrite(changes);
  state = read();
}

export function update(changes) {
  rewrite(changes);
  adopt();
}

export function scrollToView() {
  if (state.view) document.getElementById(state.view)?.scrollIntoView();
}

/** Follow a link, keeping the rest of the state, as a new step that Back undoes. */
export function go(address) {
  const changes = read(address);
  const picking = [...FILTERS, ...SELECTION];
  const replaced = picking.some((key) => key in changes) ? picking : [];
  history.replaceState("visited", "");
  history.pushState("visited", "", addressOf({ ...state, ...cleared(replaced), ...changes }));
  adopt(replaced);
  scrollToView();
  const section = document.getElementById(state.view);
  if (section) focus(section);
}

addEventListener("hashchange", () => {
  adopt();
  // Back and Forward restore the scroll position themselves.
  if (!history.state) scrollToView();
});

addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(address);
});
