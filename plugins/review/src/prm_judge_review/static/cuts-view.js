// @ts-check
// Draws a recording's parts as a timeline and a list, and the policies as buttons.

import { isTrial } from "./cuts-parts.js";
import { byId, choice } from "./elements.js";

/** @import { Part } from "./cuts.d.ts" */

const [FIRST_HUE, GOLDEN_ANGLE] = [250, 137.5];

/** @param {number} seconds */
function asTime(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/**
 * @param {number} second
 * @param {number[]} times
 */
const share = (second, times) => `${(100 * second) / (times[times.length - 1] || 1)}%`;

/**
 * @param {HTMLElement} element
 * @param {Part["policy"]} policy
 * @param {string[]} names
 */
function tinted(element, policy, names) {
  element.dataset.kind = policy ? "named" : policy === null ? "unnamed" : "out";
  if (policy) element.style.setProperty("--hue", String(FIRST_HUE + GOLDEN_ANGLE * names.indexOf(policy)));
  return element;
}

/**
 * @param {Part[]} parts
 * @param {object} context
 * @param {number[]} context.times Each frame's second.
 * @param {string[]} context.names
 * @param {string} context.unnamed What stands for the policy of a trial without one.
 * @param {(frame: number) => void} context.onChoice
 */
export function drawParts(parts, { times, names, unnamed, onChoice }) {
  const [spans, rows] = [byId("spans"), byId("parts")];
  const scrolled = rows.scrollTop;
  spans.replaceChildren();
  rows.replaceChildren();
  let trials = 0;
  for (const [place, part] of parts.entries()) {
    const [from, to] = [times[part.start], times[parts[place + 1]?.start ?? times.length - 1]];
    const span = spans.appendChild(tinted(document.createElement("div"), part.policy, names));
    Object.assign(span.style, { left: share(from, times), width: share(to - from, times) });
    const row = rows.appendChild(tinted(document.createElement("li"), part.policy, names));
    const [title, policy] = isTrial(part) ? [`Trial ${++trials}`, part.policy ?? unnamed] : ["Left out", ""];
    for (const text of [title, policy, `${asTime(from)}–${asTime(to)}`]) {
      row.appendChild(document.createElement("span")).textContent = text;
    }
    row.onclick = () => onChoice(part.start);
  }
  rows.scrollTop = scrolled;
}

/**
 * @param {number} place Of the part that holds the frame.
 * @param {number} frame
 * @param {number[]} times
 */
export function drawPosition(place, frame, times) {
  byId("playhead").style.left = share(times[frame], times);
  byId("place").textContent = `Frame ${frame}. The last is ${times.length - 1}.`;
  const list = byId("parts");
  const row = list.children[place];
  if (!(row instanceof HTMLElement) || row.ariaCurrent) return;
  for (const old of byId("editor").querySelectorAll("[aria-current]")) old.ariaCurrent = null;
  row.ariaCurrent = byId("spans").children[place].ariaCurrent = "true";
  // scrollIntoView would move a small screen's whole page, under the finger.
  list.scrollTop = row.offsetTop - (list.clientHeight - row.offsetHeight) / 2;
}

/**
 * Names are only ever added, so that each keeps its digit and its button.
 * @param {string[]} names
 * @param {(name: string) => void} onChoice
 */
export function drawPolicies(names, onChoice) {
  const buttons = byId("policies");
  for (const [place, name] of names.entries()) {
    if (buttons.children[place]) continue;
    const button = tinted(choice(name, place < 9 ? String(place + 1) : undefined), name, names);
    buttons.append(Object.assign(button, { id: `policy-${place + 1}`, onclick: () => onChoice(name) }));
  }
}
