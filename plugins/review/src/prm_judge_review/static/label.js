import { act, answeredBefore, byId, connect, count, memory, post, press, remember, rememberAnswer, say, showOffer } from "./page.js";

const QUEUES = {
  unsure: "The judge is least sure of these cases. Their labels are for fitting it, and stay out of the random sample.",
  again: "Others have labelled these cases. Yours are kept apart, and show how well you agree.",
  disputed: "Reviewers disagree on these cases. Your label settles each.",
  unfair: "These were left out as no fair trial. Label one to count it again.",
};
const query = new URLSearchParams(location.search);
const chosenKey = query.get("case");
const queue = Object.keys(QUEUES).find((name) => query.has(name)) ?? "sample";
let offer;

function sampleNotes({ skipped, waiting, unplayable, wanted, left }) {
  return [
    wanted
      ? `About ${count(wanted, "more label")} should give an answer.`
      : left && "The report asks for no more labels for now, and has the next step.",
    skipped &&
      `You skipped ${count(skipped, "case")}. Leaving out hard cases would bias the sample, so ` +
        "later labels join it only once those are labelled. Give your best guess.",
    waiting && !skipped && "Some labels join the sample once an earlier case is labelled.",
    unplayable &&
      `Left out for want of a playable video: ${count(unplayable, "case")}. The sample speaks ` +
        "only for the rest.",
  ];
}

function describe(tally) {
  const { random, cases, waiting, left, disputed } = tally;
  const sample = `${random} of ${count(cases, "case")} in the random sample${waiting ? ` · ${waiting} waiting` : ""}`;
  say("tally", queue === "sample" ? sample : `${count(left, "case")} left`);
  say("note", QUEUES[queue] ?? sampleNotes(tally).filter(Boolean).join(" "));
  byId("to-disputed").hidden = !disputed || queue === "disputed";
  byId("to-disputed").textContent = `Settle ${count(disputed, "disagreement")}`;
  byId("revisit").hidden = !tally.skipped;
}

function markLabel(label) {
  for (const id of ["success", "failure", "unfair"]) byId(id).ariaPressed = String(id === label);
  byId("why").hidden = label !== "unfair";
}

async function show(shown) {
  offer = shown;
  const shownNow = showOffer(offer);
  markLabel(offer.label);
  say("opinions", Object.entries(offer.opinions ?? {}).map(([name, said]) => `${name || "unnamed"}: ${said}`).join(" · "));
  byId("skip").hidden = !offer.id || chosenKey !== null;
  await shownNow;
}

async function next(fields) {
  const drawn = await post("label/next", { ...fields, queue });
  remember({ draft: null });
  describe(drawn.tally);
  await show(drawn);
  if (!drawn.id) say("done", drawn.tally.skipped ? "Only skipped cases are left." : "No case is left to label.");
}

async function openChosen() {
  const chosen = await post("label/case", { key: chosenKey });
  say("tally", chosen.label ? `Labelled ${chosen.label}` : "Not labelled yet");
  const unseen = chosen.rollouts.length ? "" : " It has no video that can be played here.";
  say("note", `You picked this case, so its label is a correction, not a random draw.${unseen}`);
  await show(chosen);
}

async function give(label) {
  const reason = label === "unfair" ? byId("reason").value : "";
  await post("label", { id: offer.id, label, reason });
  if (chosenKey === null) {
    rememberAnswer({ ...offer, label, reason, upcoming: [] });
    await next();
  } else {
    remember({ draft: null });
    markLabel(label);
    say("tally", `Saved as ${label}`);
  }
}

for (const label of ["success", "failure"]) {
  // The second half of a double click would label the next case unseen.
  byId(label).onclick = (event) => event.detail < 2 && act(() => give(label));
}
byId("unfair").onclick = () => {
  markLabel("unfair");
  byId("reason").focus();
};
byId("why").oninput = () => remember({ draft: { ...offer, label: "unfair", reason: byId("reason").value } });
byId("why").onsubmit = (event) => {
  event.preventDefault();
  act(() => give("unfair"));
};
byId("skip").onclick = () => act(() => next(memory.answered.some(({ id }) => id === offer.id) ? {} : { skip: offer.id }));
byId("back").onclick = () => act(() => show(answeredBefore(offer)));
byId("revisit").onclick = () => act(() => next({ revisit: true }));
connect({ s: press("success"), f: press("failure"), x: press("unfair"), k: press("revisit") });
for (const name of ["sample", "unsure", "again"]) byId(`to-${name}`).hidden = name === queue && chosenKey === null;
act(() => (memory.draft ? show(memory.draft) : chosenKey === null ? next() : openChosen()));
