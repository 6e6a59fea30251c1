// @ts-check
// The reader's place in the page, noted so that it can be found again among rebuilt elements.

/**
 * An element, as the `rank`-th of its `tag` and `name` within a landmark. The `index`-th of its tag is second best.
 * @typedef {{within: string, tag: string, name: string, rank: number, index: number}} Path
 */

const LANDMARKS = "[id]:not(svg, svg *), [data-table]";
export const CONTROLS = "a, button, summary, input, select, [tabindex]";

/** @param {Element} node */
const nameOf = (node) => node.ariaLabel ?? (node.matches("a, button, summary") ? node.textContent : "");

/**
 * @param {string} within
 * @param {string} tag
 */
const allOf = (within, tag) => [...document.querySelectorAll(`${tag}${within}, ${within} ${tag}`)];

/**
 * @param {Element | null} node
 * @returns {Path | null}
 */
export function pathOf(node) {
  const landmark = node?.closest(LANDMARKS);
  if (!node || !landmark) return null;
  const key = landmark.id ? "id" : "data-table";
  const within = `[${key}="${CSS.escape(landmark.getAttribute(key) ?? "")}"]`;
  const [tag, name, all] = [node.localName, nameOf(node), allOf(within, node.localName)];
  return { within, tag, name, rank: all.filter((one) => nameOf(one) === name).indexOf(node), index: all.indexOf(node) };
}

/** @param {Path | null | undefined} path */
export function find(path) {
  if (!path) return undefined;
  const all = allOf(path.within, path.tag);
  // A link's text may hold a count. Another button in the same place would do something else.
  return (
    all.filter((one) => nameOf(one) === path.name)[path.rank] ?? (path.tag === "button" ? undefined : all[path.index])
  );
}

/** @param {Element | null | undefined} node */
export function focus(node) {
  if (!(node instanceof HTMLElement || node instanceof SVGElement)) return;
  if (!node.matches(CONTROLS)) node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

/**
 * Gives a function that finds the node, or the one that has replaced it.
 * @param {Element | null} node
 */
function tracked(node) {
  const path = pathOf(node);
  return () => (node?.isConnected ? node : find(path));
}

/** What the reader is looking at: the player if they work in it, or else the first landmark in sight. */
function anchor() {
  if (!scrollY) return null;
  const marks = [...document.querySelectorAll(`main :is(${LANDMARKS})`)].filter((mark) => mark.checkVisibility());
  /** @param {Element} mark */
  const top = (mark) => mark.getBoundingClientRect().top;
  const inSight = marks.filter((mark) => top(mark) >= 0 && top(mark) < innerHeight);
  const worked = inSight.findLast((mark) => mark.contains(document.activeElement));
  return worked ?? inSight[0] ?? marks.findLast((mark) => top(mark) < 0) ?? null;
}

/** Call this before parts are rebuilt, and what it gives after. That gives a function for when the charts are drawn. */
export function notePlace() {
  const active = document.activeElement;
  const focused = tracked(active);
  const caret = active instanceof HTMLInputElement && active.selectionStart != null ? active : null;
  const [start, end] = [caret?.selectionStart ?? 0, caret?.selectionEnd ?? 0];
  const lists = [...document.querySelectorAll("main :is(ul, .scroller)")].filter(
    (one) => one.scrollTop || one.scrollLeft,
  );
  const offsets = lists.map((list) => ({ list: tracked(list), left: list.scrollLeft, top: list.scrollTop }));
  const mark = tracked(anchor());
  const height = () => mark()?.getBoundingClientRect().top ?? 0;
  const heightBefore = height();
  const scrollBack = () => Math.abs(height() - heightBefore) >= 1 && scrollBy(0, height() - heightBefore);

  return () => {
    const node = focused();
    if (node !== document.activeElement) {
      focus(node);
      if (caret && node instanceof HTMLInputElement) node.setSelectionRange(start, end);
    }
    for (const { list, left, top } of offsets) list()?.scrollTo(left, top);
    scrollBack();
    const hasMoved = watchReader();
    return () => {
      if (hasMoved()) return;
      if (document.activeElement === document.body) focus(focused());
      scrollBack();
    };
  };
}

/** Gives a function that tells, once, whether the reader has done anything since. */
export function watchReader() {
  const watching = new AbortController();
  for (const kind of ["wheel", "pointerdown", "keydown", "popstate"]) {
    addEventListener(kind, () => watching.abort(), { signal: watching.signal, passive: true });
  }
  return () => {
    const hasMoved = watching.signal.aborted;
    watching.abort();
    return hasMoved;
  };
}
