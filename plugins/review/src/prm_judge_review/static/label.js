import { act, bindKeys, byId, count, post, press, say, showOffer } from "./page.js";

const query = new URLSearchParams(location.search);
const chosenKey = query.get("case");
const unsure = query.has("unsure");
let offer;
let previous;

function notes({ skipped, waiting, unplayable }) {
  return [
    skipped &&
      `You skipped ${count(skipped, "case")}. Leaving out hard cases would bias the sample, so ` +
        "later labels join it only once those are labelled. Give your best guess.",
    waiting && !skipped && "Some labels wait for an earlier case, which was shown in another tab.",
    unplayable &&
      `Left out for want of a playable video: ${count(unplayable, "case")}. The sample speaks ` +
        "only for the rest.",
  ];
}

function markLabel(label) {
  for (const id of ["success", "failure"]) byId(id).ariaPressed = String(id === label);
}

async function show(shown) {
  offer = shown;
  markLabel(offer.label);
  byId("skip").hidden = !offer.id || Boolean(offer.label) || chosenKey !== null;
  byId("back").hidden = !previous || previous === offer;
  say("done", "");
  await showOffer(offer);
}

function describeSample(tally) {
  const { random, cases, waiting } = tally;
  const sample = `${random} of ${count(cases, "case")} in the random sample`;
  say("tally", waiting ? `${sample} · ${waiting} waiting` : sample);
  say("note", notes(tally).filter(Boolean).join(" "));
}

function describeUnsure({ left }) {
  say("tally", `${count(left, "case")} without a label`);
  say(
    "note",
    "The judge is least sure of these cases. Their labels are for fitting it, and stay out of " +
      "the random sample.",
  );
}

async function next(fields) {
  const drawn = await post("label/next", { ...fields, unsure });
  const { skipped } = drawn.tally;
  (unsure ? describeUnsure : describeSample)(drawn.tally);
  byId("revisit").hidden = !skipped;
  await show(drawn);
  if (!drawn.id) say("done", skipped ? "Only skipped cases are left." : "No case is left to label.");
}

async function openChosen() {
  const chosen = await post("label/case", { key: chosenKey });
  say("tally", chosen.label ? `Labelled ${chosen.label}` : "Not labelled yet");
  const unseen = chosen.rollouts.length ? "" : " It has no video that can be played here.";
  say("note", `You picked this case, so its label is a correction, not a random draw.${unseen}`);
  await show(chosen);
}

async function give(label) {
  await post("label", { id: offer.id, label });
  if (chosenKey === null) {
    previous = { ...offer, label };
    await next();
  } else {
    markLabel(label);
    say("tally", `Saved as ${label}`);
  }
}

for (const label of ["success", "failure"]) {
  // The second half of a double click would label the next case unseen.
  byId(label).onclick = (event) => event.detail < 2 && act(() => give(label));
}
byId("skip").onclick = () => act(() => next({ skip: offer.id }));
byId("back").onclick = () => act(() => show(previous));
byId("revisit").onclick = () => act(() => next({ revisit: true }));
bindKeys({
  s: press("success"),
  f: press("failure"),
  n: press("skip"),
  u: press("back"),
  k: press("revisit"),
});
byId(unsure ? "to-sample" : "to-unsure").hidden = false;
act(chosenKey === null ? next : openChosen);
