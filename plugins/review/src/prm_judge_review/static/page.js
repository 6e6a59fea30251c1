// @ts-check
// What the voting and labelling pages share: the offer on screen, and when it may be answered.

import { rename, reviewer } from "../shared/reviewer.js";
import { byId, press, say } from "./elements.js";
import { connectKeys, isBox, stopWriting, writeOn } from "./keyboard.js";
import { answeredBefore } from "./memory.js";
import { connectPlayer, showRollouts } from "./player.js";
import { act, isBusy, post, watchServer } from "./requests.js";

/** @import { Keys } from "./keyboard.js" */
/** @import { Kept } from "./memory.js" */

// Nobody takes in a rollout, and answers, in less.
const GLANCE_MS = 300;
let glancing = 0;

function awaitGlance() {
  document.body.toggleAttribute("data-unseen", true);
  clearTimeout(glancing);
  glancing = setTimeout(() => document.body.removeAttribute("data-unseen"), GLANCE_MS);
}

/**
 * As `act`, for an action that puts something new on screen.
 * @param {() => Promise<unknown>} action
 */
export const turn = (action) => act(() => action().finally(awaitGlance));

/**
 * An answer is dropped unless it can be meant for what is on screen. So is a whole run of hasty
 * presses, and the second half of a double click.
 * @param {() => unknown} answer
 * @returns {(event: Event) => void}
 */
export const onceSeen = (answer) => (event) => {
  if (isBusy() || (event instanceof MouseEvent && event.detail > 1)) return;
  if (document.body.hasAttribute("data-unseen")) awaitGlance();
  else answer();
};

/**
 * Fill in the form first: a draft's box gets the keyboard back, so that typing on fires no shortcut.
 * @param {Kept} offer
 * @param {string[]} [captions]
 */
export async function showOffer(offer, captions) {
  byId("offer").hidden = !offer.id;
  byId("back").hidden = !answeredBefore(offer);
  byId("reason", HTMLTextAreaElement).value = offer.reason ?? "";
  say("task", offer.tasks.join(" / "));
  say("done", "");
  stopWriting();
  const box = document.getElementById(offer.typedIn ?? "");
  if (isBox(box)) writeOn(box);
  await showRollouts(offer, captions);
}

const leave = () => post("presence", { leave: true }, { keepalive: true }).catch(() => {});

function connectName() {
  const box = byId("name", HTMLInputElement);
  box.value = reviewer().reviewer;
  box.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) stopWriting();
  };
  box.onchange = () => {
    box.value = box.value.trim() || reviewer().reviewer;
    rename(box.value);
  };
}

/** @param {Keys} keys */
export function connect(keys) {
  connectKeys({ ...connectPlayer(), u: press("back"), n: press("skip"), ...keys });
  connectName();
  addEventListener("pagehide", leave);
  watchServer();
}
