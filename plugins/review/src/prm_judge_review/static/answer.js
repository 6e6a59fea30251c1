// The labelling page's form: what is being said of the rollout on screen, until it is given.

import { certain, counted, furthest, momentFields, storedMoments, succeedingNow } from "./moments.js";
import { byId, choice, press, say } from "./elements.js";
import { stopWriting } from "./keyboard.js";
import { rememberDraft } from "./memory.js";
import { onceSeen } from "./page.js";
import { reasonKeys, showReasons } from "./reasons.js";

const NUMBERS = ["interventions", "time_to_success", "credit"];
const DIGITS = [..."0123456789"];
let offer;
let moments = [];
// Moments that were given earlier are not added to: a digit then corrects the stage.
let isCounting = true;
let give;

// Without a rubric, success is the only stage.
const names = () => (offer.stages.length ? offer.stages : ["success"]);
const last = () => names().length;
const canCount = () => isCounting && offer.has_clock && byId("timing").checked && last() > 1;
const numbers = () => Object.fromEntries(NUMBERS.map((id) => [id, byId(id).value.trim()]));
const written = () => ({ ...numbers(), failureReason: byId("failure-reason").value.trim(), moments });
const draft = () => ({ ...offer, ...written(), isCounting });
const keepDraft = () => rememberDraft(draft());

/** The marks that an earlier answer put on screen. The server takes back those that are then left out. */
function seen({ failureReason, moments, ...rest }) {
  return [
    ...NUMBERS.filter((id) => (rest[id] ?? "") !== ""),
    ...(failureReason ? ["reason"] : []),
    ...(moments.length ? ["stage_times"] : []),
    ...(furthest(moments) === last() ? ["time_to_success"] : []),
  ];
}

function answer(label, place, kept = certain(moments, place ?? last() - (label !== "success"))) {
  const stage = offer.stages.length && place !== undefined ? ["none", ...offer.stages][place] : undefined;
  const now = { ...written(), moments: kept };
  if (label === "success") now.failureReason = "";
  // An earlier credit holds for one stage, and earlier seconds for one outcome: a failure took as long at any stage.
  const isOtherOutcome = label && label !== offer.label;
  const isVoid = { time_to_success: isOtherOutcome, credit: isOtherOutcome || (stage && stage !== offer.stage && label === "failure") };
  for (const id in isVoid) if (isVoid[id] && now[id] === String(offer[id])) now[id] = "";
  if (furthest(kept) === last() && !kept.at(-1).isStored) now.time_to_success = "";
  const { failureReason: reason, ...marks } = now;
  const fields = { ...marks, ...momentFields(kept, names()), label, stage, reason, seen: offer.seen };
  give(fields, { ...now, label, stage, seen: seen(now), isCounting: !kept.length });
}

const endAt = (place, kept) => answer(place === last() ? "success" : "failure", place, kept);

function reach(place) {
  const more = canCount() && counted(moments, place);
  if (!more) return endAt(place);
  moments = more;
  keepDraft();
  showMoments();
  if (place === last()) endAt(place);
}

function hint() {
  if (isCounting && furthest(moments) === last()) return "";
  if (moments.length && isCounting) return `Press ${furthest(moments) + 1} when it reaches ${names()[furthest(moments)]}, or:`;
  if (offer.is_timed && !offer.has_clock) return "Time decides, but this rollout has no frame rate. Type a success's time below.";
  if (offer.is_timed) return "Time decides. Press T at the moment of success; you may pause to find it.";
  if (!offer.stages.length) return "";
  const timing = " To record the moments too, press 1, 2… as they happen.";
  return `Press the furthest stage that it reached.${canCount() ? timing : ""}`;
}

function showMoments() {
  const stages = offer.stages.length ? ["none", ...offer.stages] : [];
  const buttons = stages.map((stage, place) => {
    const button = Object.assign(choice(stage, DIGITS[place]), { id: `stage-${place}` });
    const moment = moments.find((one) => one.place === place);
    if (moment) button.appendChild(document.createElement("small")).textContent = `${moment.seconds.toFixed(1)} s`;
    button.ariaPressed = String(moments.length && isCounting ? place === furthest(moments) : stage === offer.stage);
    button.onclick = onceSeen(() => reach(place));
    return button;
  });
  byId("stages").replaceChildren(...buttons);
  byId("stages").hidden = !buttons.length;
  say("hint", hint());
  const latest = moments.at(-1);
  const stage = latest && names()[latest.place - 1];
  nameButton("confirm", latest && isCounting && `It got no further than ${stage}`, "Enter");
  nameButton("take-back", latest && `Take back ${stage} at ${latest.seconds.toFixed(1)} s`, "Backspace");
}

function nameButton(id, text, key) {
  byId(id).hidden = !text;
  byId(id).replaceChildren(...choice(text || "", key).childNodes);
}

function markLabel(given) {
  for (const id of ["success", "failure", "unfair"]) byId(id).ariaPressed = String(id === given);
  byId("why").hidden = given !== "unfair";
}

/** An offer may come with an earlier label, an answer from this tab, or a draft. */
export function showAnswer(shown) {
  const failureReason = shown.label === "failure" ? shown.reason : "";
  offer = { stages: [], failureReason, ...shown };
  moments = offer.moments ??= storedMoments(offer.stage_times, offer.stages);
  offer.seen ??= seen(offer);
  isCounting = offer.isCounting ?? !moments.length;
  markLabel(offer.label);
  if (!offer.id) return;
  for (const id of NUMBERS) byId(id).value = offer[id] ?? "";
  showReasons(offer.reasons, offer.failureReason ?? "");
  const hasStages = offer.stages.length > 0;
  document.querySelector("h1").textContent = hasStages ? "How far did the robot get?" : "Did the robot complete the task?";
  byId("success-now").hidden = !(offer.is_timed && offer.has_clock);
  byId("credit-key").hidden = byId("credit-box").hidden = hasStages && !byId("credit").value;
  byId("timing-box").hidden = !(last() > 1 && offer.has_clock);
  byId("extras").open = Object.values(numbers()).some(Boolean) || (offer.is_timed && !offer.has_clock);
  showMoments();
}

/** An answer under the form as it is now. Moments go by the stages' places, so other stages void them. */
export function under(form, earlier = draft()) {
  const isSame = String(form.stages) === String(earlier.stages);
  return { ...earlier, ...form, ...(isSame ? {} : { moments: undefined, seen: undefined, isCounting: undefined }) };
}

function openBox(id) {
  byId("extras").open = true;
  byId(id).select();
}

function addIntervention() {
  byId("extras").open = true;
  byId("interventions").value = (Number(byId("interventions").value) || 0) + 1;
  keepDraft();
}

/** `onGiven` gets the request's fields, and what to show if the reviewer comes back. Returns the keys. */
export function connectAnswer(onGiven) {
  give = onGiven;
  byId("success").onclick = onceSeen(() => answer("success"));
  byId("success-now").onclick = onceSeen(() => answer("success", undefined, succeedingNow(moments, last())));
  byId("failure").onclick = onceSeen(() => (isCounting && moments.length && furthest(moments) < last() ? endAt(furthest(moments)) : answer("failure")));
  byId("confirm").onclick = onceSeen(() => endAt(furthest(moments)));
  byId("take-back").onclick = () => {
    moments = moments.slice(0, -1);
    isCounting ||= !moments.length;
    keepDraft();
    showMoments();
  };
  // It answers nothing yet. If it were dropped, the reason's letters would be taken for answers.
  byId("unfair").onclick = () => {
    markLabel("unfair");
    byId("reason").focus();
  };
  byId("why").oninput = () => rememberDraft({ ...draft(), label: "unfair", reason: byId("reason").value });
  byId("why").onsubmit = (event) => {
    event.preventDefault();
    const fields = { label: "unfair", reason: byId("reason").value };
    onceSeen(() => give(fields, fields))(event);
  };
  byId("cause").oninput = byId("numbers").oninput = keepDraft;
  byId("cause").onsubmit = byId("numbers").onsubmit = (event) => {
    event.preventDefault();
    // A credit is a whole answer.
    if (document.activeElement === byId("credit") && byId("credit").value.trim()) onceSeen(() => answer(undefined, undefined, []))(event);
    else stopWriting();
  };
  byId("timing").checked = localStorage.timing !== "off";
  byId("timing").onchange = ({ target }) => {
    localStorage.timing = target.checked ? "on" : "off";
    showMoments();
  };
  return {
    ...reasonKeys,
    ...Object.fromEntries(DIGITS.map((digit) => [digit, press(`stage-${digit}`)])),
    s: press("success"),
    f: press("failure"),
    x: press("unfair"),
    t: press("success-now"),
    enter: press("confirm"),
    backspace: press("take-back"),
    i: () => offer?.id && addIntervention(),
    c: () => byId("credit-key").checkVisibility() && openBox("credit"),
  };
}
