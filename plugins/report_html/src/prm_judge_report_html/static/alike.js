// Each task's failures, in groups that look alike.
import { addSet, cases, run, stageName } from "report/data.js";
import { $, element, fill, select, span } from "report/dom.js";
import { naming } from "report/naming.js";
import { linkTo, state, update, watch } from "report/state.js";
import { framesFromVideo, storedFrames } from "report/strip.js";
import { counted, sorted } from "report/values.js";

const MOST_POLICIES = 6;
// New data may put another task first, which must not take the place of the one on screen.
let shownTask;

/** Pairs of a value and how many have it, the commonest first. */
function tally(members, valueOf) {
  const alike = Map.groupBy(members.filter((one) => valueOf(one) != null), valueOf);
  return sorted([...alike].map(([value, own]) => [value, own.length]), ([, count]) => count, true);
}

function groupsByTask() {
  const tasks = Map.groupBy(
    run.alike.map((group) => ({ ...group, members: group.cases.map((number) => cases[number]) })),
    ({ members }) => members[0].group.taskName,
  );
  for (const [task, groups] of tasks) {
    groups.forEach((group, place) => {
      group.name = `Group ${place + 1}`;
      group.set = addSet(`alike.${task}.${place + 1}`, `${group.name} of ${task}`, group.members);
    });
  }
  return tasks;
}

function stageOf(members) {
  const staged = members.filter((one) => one.marks.stage != null);
  if (!staged.length) return null;
  const judged = staged.filter((one) => !one.label).length;
  const some = staged.length < members.length ? ` (${staged.length} of them)` : "";
  const whose = judged ? `, ${judged < staged.length ? `${judged} ` : ""}by the judge` : "";
  return `${stageName(staged[0].marks.stage)}${some}${whose}`;
}

function card({ name, members, set, shown, pictures }) {
  const policies = tally(members, (one) => one.group.model).map(([model, count]) => `${model} ${count}`);
  const more = policies.length - MOST_POLICIES;
  const reasons = tally(members, (one) => one.marks.reason);
  const unlabelled = members.filter((one) => !one.label).length;
  const basis = stageOf(members) ?? (unlabelled > 0 && `${unlabelled < members.length ? `${unlabelled} failed` : "Failed"} by the judge alone`);
  const typical = cases[shown];
  return element(
    "li",
    {},
    element(
      "div",
      { className: "said" },
      element("h3", {}, `${name}: `, element("a", { href: linkTo({ set }) }, `watch ${counted(members.length, "failure")}`)),
      basis && element("p", {}, basis),
      element("p", { className: "muted" }, policies.slice(0, MOST_POLICIES).join(" · "), more > 0 && ` · ${more} more`),
      reasons.length > 0 && element("p", { className: "given" }, reasons.map(([reason, count]) => span("", `“${reason}” `, span("muted", count)))),
    ),
    typical && element("figure", { className: "strip" }, pictures ? storedFrames(typical, pictures) : framesFromVideo(typical)),
    run.reviewPages.includes("label") && naming(members),
  );
}

function show(tasks) {
  const offered = [...tasks].filter(([, [{ members }]]) => !state.scope || members[0].group.benchmark === state.scope);
  const [task, groups] = offered.find(([name]) => name === (state.alikeTask ?? shownTask)) ?? offered[0] ?? [];
  shownTask = task;
  const size = (own) => own.reduce((sum, { members }) => sum + members.length, 0);
  const choices = offered.map(([name, own]) => [name, `${name} (${counted(size(own), "failure")})`]);
  fill($("#alike .controls"), offered.length > 1 ? select("Task of the groups", choices, task, (alikeTask) => update({ alikeTask })) : task && span("muted", task));
  fill($("#alike .groups"), groups?.map(card) ?? element("li", { className: "muted" }, "This benchmark has no failures to group."));
}

export function showAlike() {
  const failures = cases.filter((one) => one.success === false && !one.marks.isAssisted);
  fill($("#used-reasons"), tally(failures, (one) => one.marks.reason).map(([value]) => element("option", { value })));
  const tasks = groupsByTask();
  watch(["scope", "alikeTask"], () => show(tasks));
}
