// The page's state, which lives in its address so that a link restores it.

const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export let state = read();
const watchers = [];

/** What picks cases in the explorer, and what it shows of them. */
export const FILTERS = ["q", "benchmark", "policy", "task", "outcome", "bin", "set"];
const SELECTION = ["case", "vs", "t", "point"];

function addressOf(values) {
  const entries = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

export const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));

/** The address that shows just these cases in the explorer. */
export const linkTo = (where) =>
  addressOf({ ...state, ...cleared([...FILTERS, ...SELECTION]), ...where, view: "explorer" });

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

/** Write to the address what the page already shows. */
export function record(changes) {
  history.replaceState(null, "", addressOf({ ...state, ...changes }));
  state = read();
}

export function update(changes) {
  history.replaceState(null, "", addressOf({ ...state, ...changes }));
  adopt();
}

export function scrollToView() {
  if (state.view) document.getElementById(state.view)?.scrollIntoView();
}

/** Go to an address as a new step in the history, so that Back returns to the chart. */
export function go(address) {
  history.pushState(null, "", address);
  adopt(SELECTION);
  scrollToView();
}

addEventListener("hashchange", () => {
  adopt();
  scrollToView();
});

addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(address);
});
