// @ts-check
// What the voting and labelling pages share: the offer on screen, and those that this tab has seen.

import { byId, press, say } from "./elements.js";
import { connectKeys, stopWriting } from "./keyboard.js";
import { connectPlayer, showRollouts } from "./player.js";
import { post, watchServer } from "./requests.js";

/** @import { Keys } from "./keyboard.js" */
/** @import { Offer } from "./messages.js" */

const MOST_STEPS_BACK = 200;

/**
 * The answered offers and the half-written answer, which outlast a reload.
 * @type {{ answered: Offer[], draft: Offer | null, reasons?: string[] }}
 */
export const memory = { answered: [], draft: null, ...JSON.parse(sessionStorage.getItem(location.href) ?? "{}") };

/** @param {Partial<typeof memory>} changes */
export function remember(changes) {
  sessionStorage.setItem(location.href, JSON.stringify(Object.assign(memory, changes)));
}

/** @param {Offer} offer */
export function rememberAnswer(offer) {
  const others = memory.answered.filter(({ id }) => id !== offer.id);
  remember({ answered: [...others, offer].slice(-MOST_STEPS_BACK), draft: null });
}

/** @param {Offer} offer */
export function answeredBefore(offer) {
  const place = memory.answered.findIndex(({ id }) => id === offer.id);
  return place < 0 ? memory.answered.at(-1) : memory.answered[place - 1];
}

/**
 * @param {Offer & { reason?: string }} offer
 * @param {string[]} captions
 */
export async function showOffer(offer, captions = []) {
  byId("offer").hidden = !offer.id;
  byId("back").hidden = !answeredBefore(offer);
  byId("reason", HTMLTextAreaElement).value = offer.reason ?? "";
  say("task", offer.tasks.join(" / "));
  say("done", "");
  stopWriting();
  await showRollouts({ upcoming: [], ...offer }, captions);
}

function connectName() {
  const box = byId("name", HTMLInputElement);
  box.value = localStorage.reviewer;
  box.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) stopWriting();
  };
  box.onchange = () => {
    leave();
    box.value = localStorage.reviewer = box.value.trim() || localStorage.reviewer;
  };
}

const leave = () => post("presence", { leave: true }, { keepalive: true }).catch(() => {});

/** @param {Keys} keys */
export function connect(keys) {
  connectKeys({ ...connectPlayer(), u: press("back"), n: press("skip"), ...keys });
  connectName();
  addEventListener("pagehide", leave);
  watchServer();
}
