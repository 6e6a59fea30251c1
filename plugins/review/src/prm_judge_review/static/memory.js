// @ts-check
// What this tab has answered and begun to answer, which outlasts a reload.

import { isBox } from "./keyboard.js";

/** @import { Offer } from "./messages.js" */
/** @typedef {Offer & { reason?: string, typedIn?: string }} Kept With its answer, and the id of the box last typed in. */

const MOST_STEPS_BACK = 200;

/**
 * `draft` is of the offer on screen. `setAside` has those that the reviewer went back from.
 * @type {{ answered: Kept[], draft: Kept | null, setAside: Kept[], reasons?: string[] }}
 */
export const memory = {
  answered: [],
  draft: null,
  setAside: [],
  ...JSON.parse(sessionStorage.getItem(location.href) ?? "{}"),
};

/** @param {Partial<typeof memory>} changes */
export function remember(changes) {
  sessionStorage.setItem(location.href, JSON.stringify(Object.assign(memory, changes)));
}

/** @param {Kept} draft */
export function rememberDraft(draft) {
  const typedIn = isBox(document.activeElement) ? document.activeElement.id : memory.draft?.typedIn;
  remember({ draft: { ...draft, typedIn } });
}

/** @param {Kept} offer */
export function rememberAnswer(offer) {
  const others = memory.answered.filter(({ id }) => id !== offer.id);
  remember({ answered: [...others, { ...offer, typedIn: undefined }].slice(-MOST_STEPS_BACK), draft: null });
}

/** @param {Offer} offer */
export const isAnswered = (offer) => memory.answered.some(({ id }) => id === offer.id);

/** @param {Offer} offer */
export function answeredBefore(offer) {
  const place = memory.answered.findIndex(({ id }) => id === offer.id);
  return place < 0 ? memory.answered.at(-1) : memory.answered[place - 1];
}

/**
 * Gives the offer that was answered before this one, and sets any draft aside.
 * @param {Offer} offer
 */
export function goBack(offer) {
  if (memory.draft) remember({ setAside: [...memory.setAside, memory.draft], draft: null });
  return answeredBefore(offer) ?? offer;
}

/** Leaves the offer on screen. Gives the draft to take up again, if one was set aside. */
export function goOn() {
  remember({ draft: memory.setAside.at(-1) ?? null, setAside: memory.setAside.slice(0, -1) });
  return memory.draft;
}
