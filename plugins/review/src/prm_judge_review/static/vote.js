// @ts-check
// The voting page.

import { byId, count, say } from "./elements.js";
import { goBack, goOn, isAnswered, memory, rememberAnswer, rememberDraft } from "./memory.js";
import { connect, onceSeen, showOffer, turn } from "./page.js";
import { isBusy, post } from "./requests.js";

/** @import { Kept } from "./memory.js" */
/** @import { PairOffer } from "./messages.js" */
/** @typedef {PairOffer & Kept & { winner?: string }} Pair */

const NO_PAIRS =
  "Nothing to compare. A vote needs local videos of two policies with the same benchmark, task and trial.";
const ballot = byId("ballot", HTMLFormElement);
const reason = byId("reason", HTMLTextAreaElement);
const winner = /** @type {RadioNodeList} */ (ballot.elements.namedItem("winner"));
/** @type {Pair} */
let offer;
let hasLoaded = false;

const answered = () => ({ ...offer, winner: winner.value, reason: reason.value });

/** @param {Pair} pair */
function notes({ tally, id, same_start }) {
  return [
    id && !same_start && "These rollouts have no trial, so they may start from different states.",
    id && tally.compared === tally.pairs && "Every pair has a vote. Further votes repeat pairs.",
    tally.unplayable && `Left out for want of a playable video: ${count(tally.unplayable, "rollout")}.`,
  ];
}

/** @param {Kept} shown */
async function show(shown) {
  offer = /** @type {Pair} */ (shown);
  const { votes, compared, pairs } = offer.tally;
  say("tally", `${count(votes, "vote")} · ${compared} of ${count(pairs, "pair")} compared`);
  say("note", notes(offer).filter(Boolean).join(" "));
  ballot.reset();
  winner.value = offer.winner ?? "";
  hasLoaded = false;
  await showOffer(offer, ["A", "B"]);
  hasLoaded = true;
  if (!offer.id) say("done", pairs ? "You have voted on every pair." : NO_PAIRS);
}

/** @param {{ skip?: string | null }} [fields] */
async function next(fields) {
  const drawn = await post("vote/next", fields);
  const pair = { ...(goOn() ?? drawn), tally: drawn.tally };
  await show(pair);
}

async function vote() {
  if (!hasLoaded) throw new Error("Not saved: a video of this pair can't be played. Skip it.");
  const given = answered();
  await post("vote", { id: given.id, winner: given.winner, reason: given.reason });
  rememberAnswer(given);
  await next();
}

/** @param {string} side */
function pick(side) {
  if (!offer?.id || isBusy()) return;
  winner.value = side;
  reason.focus();
  rememberDraft(answered());
}

ballot.oninput = () => rememberDraft(answered());
ballot.onsubmit = (event) => {
  event.preventDefault();
  onceSeen(() => turn(vote))(event);
};
for (const radio of ballot.querySelectorAll("input")) {
  // Only after a real click: arrow keys move between the choices.
  radio.closest("label")?.addEventListener("click", (event) => event.detail && setTimeout(() => pick(radio.value)));
}
byId("skip").onclick = onceSeen(() => turn(() => next(isAnswered(offer) ? {} : { skip: offer.id })));
byId("back").onclick = () => turn(() => show(goBack(offer)));
// An early choice stands, or the letters of its reason would act as shortcuts. Only Enter votes.
connect({ a: () => pick("a"), b: () => pick("b"), t: () => pick("tie") });
turn(() => (memory.draft ? show(memory.draft) : next()));
