// @ts-check
// The verdict, and a button for each step that may follow it. It follows the run.

import { byId, count, say } from "./elements.js";
import { element, fill, withCode } from "./guide.js";
import { act, post, watchServer } from "./requests.js";

/** @import { Job, Verdict, Verdicts } from "./guide-messages.js" */

const EVERY_MS = 1500;

/** @param {Verdict} verdict */
function section({ benchmark, sentence, basis, table: [headings, ...rows], next_step }) {
  /** @param {"th" | "td"} tag @param {string[]} cells */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element(
    "section",
    { className: "card" },
    benchmark && element("h2", {}, benchmark),
    element("p", { className: "guide-sentence" }, sentence),
    element("p", { className: "muted" }, basis),
    element("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells))),
    next_step && element("p", { className: "guide-lines" }, element("strong", {}, "Next: "), ...withCode(next_step)),
  );
}

/** @param {Job} job */
function note({ state, text, detail }) {
  const className = `guide-lines ${state === "failed" ? "review-note review-problem" : "muted"}`;
  return element("p", { className }, ...withCode(`${text} ${detail}`));
}

/** @param {Verdicts} shown */
function show({ verdicts, warnings, failures, can_label, doubted, folder, jobs, left, is_all, is_enough, is_guided }) {
  say("heading", is_enough ? "The verdict" : "The verdict so far");
  fill(byId("verdicts"), verdicts.map(section));
  byId("steps").hidden = false;
  say("label-more", left ? `Label ${is_all ? "at most" : "about"} ${left} more` : "Go on labelling");
  byId("label-more").hidden = !left && !can_label;
  say("failures", failures.join(" "));
  byId("label-more").classList.toggle("primary", left > 0);
  say("check", doubted ? `Check ${count(doubted, "label")} that the judge doubts` : "");
  const save = byId("save", HTMLButtonElement);
  save.hidden = !jobs.judge || !["working", "done"].includes(jobs.judge.state);
  save.disabled = jobs.judge?.state !== "done";
  const noted = [jobs.judge, jobs.files].filter((job) => job !== undefined);
  fill(byId("jobs"), noted.filter((job) => job === jobs.judge || ["failed", "waiting"].includes(job.state)).map(note));
  byId("warning-fold").hidden = !warnings.length;
  say("warning-count", count(warnings.length, "warning"));
  fill(
    byId("warnings"),
    warnings.map((text) => element("li", {}, ...withCode(text))),
  );
  say("folder", `The run's folder is ${folder}.`);
  byId("to-start").hidden = !is_guided;
}

async function follow() {
  try {
    const shown = await post("verdict");
    if (!shown.is_ready) return location.replace("start");
    show(shown);
  } catch (error) {
    // Once there is a verdict on screen, the notice of a server that is away says enough.
    if (byId("steps").hidden && error instanceof Error) say("problem", error.message);
  }
  setTimeout(follow, EVERY_MS);
}

/**
 * @param {string} working
 * @param {() => Promise<(Node | string)[]>} step Gives what to say of its result.
 */
const doing = (working, step) => () =>
  act(async () => {
    fill(byId("result"), [working]);
    const result = await step().finally(() => fill(byId("result"), []));
    fill(byId("result"), result);
  });

byId("tables").onclick = doing("Writing the tables…", async () => {
  const { folder } = await post("verdict/files");
  element("a", { href: "review/paper.zip", download: "paper.zip" }).click();
  return ["The tables, the figures and the methods are in paper.zip, and in ", element("code", {}, folder), "."];
});
byId("save").onclick = doing("Saving the judge…", async () => {
  const { command } = await post("verdict/judge");
  return [
    "The judge is saved. Next week, give the new rollouts in place of NEW_ROLLOUTS:\n",
    element("code", {}, command),
  ];
});
watchServer();
follow();
