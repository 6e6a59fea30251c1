import { connectAnswer, showAnswer, under } from "./answer.js";
import { byId, count, press, say } from "./elements.js";
import { stopWriting } from "./keyboard.js";
import { answeredBefore, connect, memory, remember, rememberAnswer, showOffer } from "./page.js";
import { act, post } from "./requests.js";

const QUEUES = {
  unsure: "The judge is least sure of these cases. Their labels are for fitting it, and stay out of the random sample.",
  again: "Others have labelled these cases. Yours are kept apart, and show how well you agree.",
  disputed: "Reviewers disagree on these cases. Your label settles each.",
  unfair: "These were left out as no fair trial. Label one to count it again.",
  incomplete: "These labels don't say enough for the verdict.",
};
const query = new URLSearchParams(location.search);
const chosenKey = query.get("case");
const namedQueue = ["sample", ...Object.keys(QUEUES)].find((name) => query.has(name));
// The verdict sends people here to fill in labels too, so those come before the sample.
let queue = namedQueue ?? "incomplete";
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

function lacking({ is_timed, stages }) {
  if (is_timed) return "Give each success its time.";
  return stages.length ? "Give each failure its furthest stage." : "Give each failure its credit: press C.";
}

function describe(drawn) {
  const { tally } = drawn;
  const { random, cases, waiting, left, disputed, incomplete } = tally;
  const sample = `${random} of ${count(cases, "case")} in the random sample${waiting ? ` · ${waiting} waiting` : ""}`;
  say("tally", queue === "sample" ? sample : `${count(left, "case")} left`);
  const notes = queue === "sample" ? sampleNotes(tally) : [QUEUES[queue], queue === "incomplete" && drawn.id && lacking(drawn)];
  say("note", notes.filter(Boolean).join(" "));
  byId("to-sample").hidden = queue === "sample";
  byId("to-incomplete").hidden = !incomplete || queue === "incomplete";
  byId("to-incomplete").textContent = `Complete ${count(incomplete, "label")}`;
  byId("to-disputed").hidden = !disputed || queue === "disputed";
  byId("to-disputed").textContent = `Settle ${count(disputed, "disagreement")}`;
  byId("revisit").hidden = !tally.skipped;
}

function showRubric({ rubric = "", scope = "all" }) {
  byId("rubric-title").textContent = rubric ? "Change the stages" : "Score by stages";
  byId("rubric").value = rubric;
  byId("scope").value = scope;
  byId("rubric-fold").open = false;
}

function showForm(shown) {
  offer = shown;
  showAnswer(offer);
  showRubric(offer);
}

async function show(shown) {
  const shownNow = showOffer({ ...shown, reason: shown.label === "unfair" ? shown.reason : "" });
  showForm(shown);
  say("opinions", Object.entries(offer.opinions ?? {}).map(([name, said]) => `${name || "unnamed"}: ${said}`).join(" · "));
  byId("skip").hidden = !offer.id || chosenKey !== null;
  await shownNow;
}

/** The stages or the reasons may have changed since. If the server can't say, saving will tell why. */
async function showAgain(earlier) {
  await show(under(await post("label/form", { id: earlier.id }).catch(() => earlier), earlier));
}

function whatIsLeft({ skipped, incomplete }) {
  if (skipped) return "Only skipped cases are left.";
  return incomplete ? "Some labels don't say enough for the verdict. Complete them below." : "No case is left to label.";
}

async function next(fields) {
  const drawn = await post("label/next", { ...fields, queue });
  if (!drawn.id && !namedQueue && queue === "incomplete") {
    queue = "sample";
    return next();
  }
  remember({ draft: null });
  describe(drawn);
  await show(drawn);
  if (!drawn.id) say("done", whatIsLeft(drawn.tally));
}

async function openChosen() {
  const chosen = await post("label/case", { key: chosenKey });
  say("tally", chosen.label ? `Labelled ${chosen.label}` : "Not labelled yet");
  const unseen = chosen.rollouts.length ? "" : " It has no video that can be played here.";
  say("note", `You picked this case, so its label is a correction, not a random draw.${unseen}`);
  await show(chosen);
}

async function give(fields, given) {
  await post("label", { id: offer.id, ...fields });
  if (chosenKey === null) {
    rememberAnswer({ ...offer, ...given, upcoming: [] });
    await next();
  } else {
    remember({ draft: null });
    showForm(await post("label/case", { key: chosenKey }));
    stopWriting();
    say("tally", `Saved as ${offer.label}`);
  }
}

async function saveRubric() {
  showForm(under(await post("label/stages", { id: offer.id, stages: byId("rubric").value, scope: byId("scope").value })));
  stopWriting();
}

byId("rubric-form").onsubmit = (event) => {
  event.preventDefault();
  act(saveRubric);
};
byId("rubric-fold").ontoggle = ({ target }) => (target.open ? byId("rubric").focus() : stopWriting());
byId("skip").onclick = () => act(() => next(memory.answered.some(({ id }) => id === offer.id) ? {} : { skip: offer.id }));
byId("back").onclick = () => act(() => showAgain(answeredBefore(offer)));
byId("revisit").onclick = () => act(() => next({ revisit: true }));
connect({ ...connectAnswer((fields, given) => act(() => give(fields, given))), k: press("revisit") });
for (const name of ["sample", "unsure", "again"]) byId(`to-${name}`).hidden = name === namedQueue;
act(() => (memory.draft ? showAgain(memory.draft) : chosenKey === null ? next() : openChosen()));
