// What to know before reading any figure: warnings, unjudged cases and missing videos.
import { addSet, cases, run } from "report/data.js";
import { $, button, element, fill } from "report/dom.js";
import { linkTo, state, watch } from "report/state.js";
import { counted } from "report/values.js";

const SHOWN_AT_FIRST = 8;
// What the reader has unfolded outlasts a change of the data.
const behind = element("details");
let isExpanded = false;

/** Messages are written for the terminal, with commands in backticks. */
const withCode = (text) =>
  text.split(/(`[^`]+`|(?<!\S)--[a-z][\w-]*)/).map((part, place) => (place % 2 ? element("code", {}, part.replaceAll("`", "")) : part));

function notice(kind, text, where, count, ...more) {
  const link = count > 0 && element("a", { href: linkTo(where) }, `See ${counted(count, "rollout")}`);
  return element("li", { className: kind }, element("p", {}, withCode(text), " ", link), more);
}

function unjudged(failed) {
  const line = (one) =>
    element(
      "li",
      {},
      element("a", { href: linkTo({ outcome: "error", case: one.key }) }, one.id),
      ` (${one.group.policy.name}, ${one.group.task}): ${one.error}`,
    );
  const list = element("ul", {}, failed.slice(0, isExpanded ? undefined : SHOWN_AT_FIRST).map(line));
  const expand = button(`Show all ${failed.length}`, () => {
    fill(list, failed.map(line));
    expand.remove();
    isExpanded = true;
  });
  const text = `${counted(failed.length, "rollout")} could not be judged. ${failed.length === 1 ? "It counts only by its label" : "They count only by their labels"}.`;
  return notice("error", text, {}, 0, list, failed.length > SHOWN_AT_FIRST && !isExpanded && expand);
}

function warning({ code, message, cases: numbers }) {
  const set = addSet(code, `Warning: ${code.replaceAll("_", " ")}`, numbers.map((number) => cases[number]), { isWarning: true });
  return notice("warning", message, { set }, numbers.length);
}

function withoutVideo(unseen) {
  const set = addSet("no_video", "No video to play", unseen);
  return notice("note", `${counted(unseen.length, "rollout has", "rollouts have")} no video that this page can play.`, { set }, unseen.length);
}

/** Warnings are of the whole run, so they stay whichever benchmark is chosen. */
export function showNotices() {
  const unseen = cases.filter((one) => one.curve && !Object.values(one.views).some((view) => view.url));
  const [said, unsaid] = [true, false].map((isSaid) => run.warnings.filter((one) => one.isSaid === isSaid).map(warning));
  fill(behind, element("summary", {}, `${counted(said.length, "note")} behind the verdict`), element("ul", {}, said));
  const others = [unsaid, said.length > 0 && element("li", { className: "note" }, behind), unseen.length > 0 && withoutVideo(unseen)];
  watch(["scope"], () => {
    const failed = cases.filter((one) => one.error != null && (!state.scope || one.group.benchmark === state.scope));
    fill($("#notices"), failed.length > 0 && unjudged(failed), others);
  });
}
