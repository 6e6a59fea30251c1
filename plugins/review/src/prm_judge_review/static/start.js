// @ts-check
// The first page: what was understood of the sources, and what only the user can say.

import { byId, choice, press, say } from "./elements.js";
import { element, fill, withCode } from "./guide.js";
import { connectKeys } from "./keyboard.js";
import { act, post, watchServer } from "./requests.js";

/** @import { Card, Understood } from "./guide-messages.js" */

const instruction = byId("instruction", HTMLInputElement);
const stages = byId("stages", HTMLInputElement);

/** @param {Card} card */
function figure({ name, count, picture }) {
  const caption = element("figcaption", {}, name, element("small", {}, count));
  return element("figure", {}, ...(picture ? [element("img", { src: picture, alt: "" })] : []), caption);
}

/** @param {NonNullable<Understood["run"]>["groups"][number]} group */
function section({ title, cards, more }) {
  const shown = element("div", { className: "guide-cards" }, ...cards.map(figure), more ? `and ${more} more` : "");
  return element("section", {}, element("h2", {}, title), shown);
}

/** @param {Understood["question"]} question */
function ask(question) {
  byId("question").hidden = !question;
  say("asked", question?.text ?? "");
  const buttons = (question?.readings ?? []).map((reading, place) => {
    const onclick = () => act(async () => show(await post("start/answer", { reading })));
    return Object.assign(choice(reading, String(place + 1)), { id: `reading-${place + 1}`, onclick });
  });
  byId("readings").replaceChildren(...buttons);
}

/** @param {Understood} understood */
function show({ question, answered, may_cut, run }) {
  ask(question);
  say("summary", run?.summary ?? "");
  fill(byId("groups"), run?.groups.filter(({ cards }) => cards.length).map(section) ?? []);
  fill(byId("warnings"), run?.warnings.map((text) => element("li", {}, ...withCode(text))) ?? []);
  byId("to-cuts").hidden = !(may_cut || run?.has_few_videos);
  const undoing = Object.entries(answered).map(([name, about]) => {
    const onclick = () => act(async () => show(await post("start/undo", { name })));
    return Object.assign(choice(`Say again ${about}`), { onclick });
  });
  byId("answered").replaceChildren(...undoing);
  byId("how").hidden = !run;
  byId("go").hidden = !run || question !== null;
  if (!run) return;
  say("description", `${run.description}\nThe run's folder is ${run.folder}.`.trim());
  byId("instruction-box").hidden = run.instruction === null;
  // What has been typed stays.
  instruction.defaultValue = run.instruction ?? "";
  stages.defaultValue = run.stages;
}

byId("go").onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    const given = byId("instruction-box").hidden ? undefined : instruction.value;
    await post("start/confirm", { instruction: given, stages: stages.value });
    const progress = await post("progress");
    location.assign(progress.is_ready && progress.is_enough ? "verdict" : "label");
  });
};

const answerKeys = Object.fromEntries(["1", "2", "3"].map((digit) => [digit, press(`reading-${digit}`)]));
connectKeys({ ...answerKeys, enter: press("begin") });
watchServer();
act(async () => show(await post("start")));
