// @ts-check
// The labelling page's queues, and what it says of the one that is open.

import { byId, count, say } from "./elements.js";

/** @import { CaseOffer, LabelTally } from "./messages.js" */

/** @type {Record<string, string>} */
const QUEUES = {
  sample: "",
  unsure:
    "The judge is least sure of these rollouts. Their labels are for fitting it, and stay out of the random sample.",
  again:
    "Others have labelled these rollouts, and yours show how well you agree. Where you differ, yours counts until " +
    "someone settles it.",
  disputed: "Reviewers disagree on these rollouts. Your label settles each.",
  unfair: "These were left out as no fair trial. Label one to count it again.",
  incomplete: "These labels don't say enough for the verdict.",
  doubted: "The judge doubts these labels, and either may be wrong. Look again, then confirm each label or change it.",
};
const query = new URLSearchParams(location.search);

/** The one that the address asks for. */
export const namedQueue = Object.keys(QUEUES).find((name) => query.has(name));

/** @param {LabelTally} tally */
function sampleNotes({ skipped, waiting, unplayable }) {
  return [
    skipped &&
      `You skipped ${count(skipped, "rollout")}. Leaving out hard rollouts would bias the sample, so ` +
        "later labels join it only once those are labelled. Give your best guess.",
    waiting && !skipped && "Some labels join the sample once an earlier rollout is labelled.",
    unplayable &&
      `Left out for want of a playable video: ${count(unplayable, "rollout")}. The sample speaks only for the rest.`,
  ];
}

/** @param {CaseOffer} offer */
function lacking({ is_timed, stages }) {
  if (is_timed) return "Give each success its time.";
  return stages?.length ? "Give each failure its furthest stage." : "Give each failure its credit: press C.";
}

/**
 * @param {string} queue
 * @param {CaseOffer & { tally: LabelTally }} drawn
 */
export function describe(queue, drawn) {
  const { random, cases, waiting, left, skipped, disputed, incomplete } = drawn.tally;
  const sample = `${random} of ${count(cases, "rollout")} in the random sample${waiting ? ` · ${waiting} waiting` : ""}`;
  say("tally", queue === "sample" ? sample : `${count(left, "rollout")} left`);
  say("queue", drawn.id ? `${QUEUES[queue]}${queue === "incomplete" ? ` ${lacking(drawn)}` : ""}` : "");
  const notes = queue === "sample" ? sampleNotes(drawn.tally) : [];
  say("note", notes.filter(Boolean).join(" "));
  say("to-incomplete", incomplete && queue !== "incomplete" ? `Complete ${count(incomplete, "label")}` : "");
  say("to-disputed", disputed && queue !== "disputed" ? `Settle ${count(disputed, "disagreement")}` : "");
  byId("to-sample").hidden = queue === "sample";
  byId("revisit").hidden = !skipped;
}

/**
 * Of a queue that has nothing to offer.
 * @param {string} queue
 * @param {LabelTally} tally
 */
export function whatIsLeft(queue, { skipped, incomplete }) {
  if (skipped) return "Only skipped rollouts are left.";
  if (incomplete) return "Some labels don't say enough for the verdict. Complete them below.";
  return queue === "sample" ? "No rollout is left to label." : "No rollout of this kind is left.";
}
