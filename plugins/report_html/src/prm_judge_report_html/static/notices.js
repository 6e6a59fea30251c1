// What to know before reading any figure: warnings, unjudged cases and missing videos.
import { addSet, cases, run } from "report/data.js";
import { $, button, element, fill } from "report/dom.js";
import { linkTo, state, watch } from "report/state.js";
import { counted } from "report/values.js";

const SHOWN_AT_FIRST = 8;
// What the reader has unfolded outlasts a change of the data.
const behind = element("details");
let isExpanded = false;

const within = (some) => some.filter((one) => !state.scope || one.group.benchmark === state.scope);

/** Messages are written for the terminal, with commands in backticks. */
const withCode = (text) =>
  text.split(/(`[^`]+`|(?<!\S)--[a-z][\w-]*)/).map((part, place) => (place % 2 ? element("code", {}, part.replaceAll("`", "")) : part));

function notice(kind, text, where, count, ...more) {
  const link = count > 0 && element("a", { href: linkTo(where) }, `See ${counted(count, "case")}`);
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
  const text = `${counted(failed.length, "case")} could not be judged. ${failed.length === 1 ? "It counts only by its label" : "They count only by their labels"}.`;
  return notice("error", text, {}, 0, list, failed.length > SHOWN_AT_FIRST && !isExpanded && expand);
}

/** One that names only other benchmarks' cases is left out. */
function warning({ message, members, set }) {
  const { length } = within(members);
  return length || !members.length ? notice("warning", message, { set }, length) : [];
}

export function showNotices() {
  const warnings = run.warnings.map((one) => {
    const members = one.cases.map((number) => cases[number]);
    return { ...one, members, set: addSet(one.code, `Warning: ${one.code.replaceAll("_", " ")}`, members, { isWarning: true }) };
  });
  const withoutVideo = cases.filter((one) => one.curve && !Object.values(one.views).some((view) => view.url));
  const set = addSet("no_video", "No video to play", withoutVideo);
  watch(["scope"], () => {
    const [failed, unseen] = [within(cases.filter((one) => one.error != null)), within(withoutVideo).length];
    const [said, unsaid] = [true, false].map((isSaid) => warnings.filter((one) => one.isSaid === isSaid).flatMap(warning));
    fill(behind, element("summary", {}, `${counted(said.length, "note")} behind the verdict`), element("ul", {}, said));
    fill(
      $("#notices"),
      failed.length > 0 && unjudged(failed),
      unsaid,
      said.length > 0 && element("li", { className: "note" }, behind),
      unseen > 0 && notice("note", `${counted(unseen, "case has", "cases have")} no video that this page can play.`, { set }, unseen),
    );
  });
}
