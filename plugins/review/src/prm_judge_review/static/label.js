// @ts-check
// The labelling page: which case is on screen, and the saving of its answer.

import { connectAnswer, showAnswer, under } from "./answer.js";
import { byId, press, say } from "./elements.js";
import { stopWriting } from "./keyboard.js";
import { goBack, goOn, isAnswered, memory, remember, rememberAnswer } from "./memory.js";
import { connect, onceSeen, showOffer, turn } from "./page.js";
import { showProgress } from "./progress.js";
import { describe, namedQueue, whatIsLeft } from "./queues.js";
import { post } from "./requests.js";

/** @import { Kept } from "./memory.js" */
/** @import { CaseOffer } from "./messages.js" */

const chosenKey = new URLSearchParams(location.search).get("case");
const rubricFold = byId("rubric-fold", HTMLDetailsElement);
const rubricBox = byId("rubric", HTMLInputElement);
const scopeMenu = byId("scope", HTMLSelectElement);
// The verdict sends people here to fill in labels too, so those come before the sample.
let queue = namedQueue ?? "incomplete";
/** @type {CaseOffer} */
let offer;
let isAfterAnswer = false;

/** @param {CaseOffer} shown */
function earlierLabels({ opinions = {}, corrections = {} }) {
  return [
    ...Object.entries(opinions).map(([name, said]) => `${name || "unnamed"}: ${said}`),
    ...Object.entries(corrections).map(([name, said]) => `${name || "unnamed"} settled it as ${said}`),
  ].join(" · ");
}

/** @param {CaseOffer} shown */
function showForm(shown) {
  offer = shown;
  showAnswer(offer);
  say("opinions", earlierLabels(offer));
  say("rubric-title", offer.rubric ? "Change the stages" : "Score by stages");
  rubricBox.value = offer.rubric ?? "";
  scopeMenu.value = offer.scope ?? "all";
  rubricFold.open = false;
}

/** @param {CaseOffer} shown */
async function show(shown) {
  showForm(shown);
  byId("skip").hidden = !shown.id || chosenKey !== null;
  byId("onward").hidden = Boolean(shown.id) || !namedQueue;
  await showOffer({ ...shown, reason: shown.label === "unfair" ? shown.reason : "" }).finally(tellProgress);
}

function tellProgress() {
  showProgress({ isAfterAnswer, isSample: queue === "sample" });
  isAfterAnswer = false;
}

/**
 * The stages or the reasons may have changed since. If the server can't say, saving will tell why.
 * @param {Kept} earlier
 */
async function showAgain(earlier) {
  await show(under(await post("label/form", { id: earlier.id }).catch(() => earlier), earlier));
}

/**
 * @param {{ skip?: string | null, revisit?: boolean }} [fields]
 * @returns {Promise<void>}
 */
async function next(fields) {
  const drawn = await post("label/next", { ...fields, queue });
  if (!drawn.id && !namedQueue && queue === "incomplete") {
    queue = "sample";
    return next();
  }
  describe(queue, drawn);
  const draft = goOn();
  await (draft ? showAgain(draft) : show(drawn));
  if (!offer.id) say("done", whatIsLeft(queue, drawn.tally));
}

async function openChosen() {
  const chosen = await post("label/case", { key: chosenKey });
  say("tally", chosen.label ? `Labelled ${chosen.label}` : "Not labelled yet");
  const unseen = chosen.rollouts.length ? "" : " It has no video that can be played here.";
  say("note", `You picked this rollout, so its label is a correction, not a random draw.${unseen}`);
  await show(chosen);
}

/**
 * @param {object} fields Those of the request.
 * @param {object} given What to show if the reviewer comes back.
 */
async function save(fields, given) {
  await post("label", { id: offer.id, ...fields });
  isAfterAnswer = true;
  if (chosenKey === null) {
    rememberAnswer({ ...offer, ...given, upcoming: [] });
    await next();
  } else {
    remember({ draft: null });
    showForm(await post("label/case", { key: chosenKey }));
    stopWriting();
    say("tally", `Saved as ${offer.label}`);
    tellProgress();
  }
}

async function saveRubric() {
  showForm(under(await post("label/stages", { id: offer.id, stages: rubricBox.value, scope: scopeMenu.value })));
  stopWriting();
}

/** @type {(...answer: Parameters<typeof save>) => unknown} */
const give = (fields, given) => turn(() => save(fields, given));

byId("rubric-form").onsubmit = (event) => {
  event.preventDefault();
  turn(saveRubric);
};
rubricFold.ontoggle = () => (rubricFold.open ? rubricBox.focus() : stopWriting());
byId("skip").onclick = onceSeen(() => turn(() => next(isAnswered(offer) ? {} : { skip: offer.id })));
byId("back").onclick = () => turn(() => showAgain(goBack(offer)));
byId("revisit").onclick = () => turn(() => next({ revisit: true }));
connect({ ...connectAnswer(give), k: press("revisit") });
for (const name of ["sample", "unsure", "again"]) byId(`to-${name}`).hidden = name === namedQueue;
turn(() => (memory.draft ? showAgain(memory.draft) : chosenKey === null ? next() : openChosen()));
