// The explorer's filters and list of cases, and its keys.
import { matchingCases } from "report/case-filter.js";
import { OUTCOMES, benchmarks, caseWithKey, cases, failureMoment, groups, metrics, policies, rivalsOf, sets, valueOf } from "report/data.js";
import { $, button, element, fill, pageOf, pager, searchBox, select, selectOrAll, span } from "report/dom.js";
import { outcomeChip } from "report/lane.js";
import { player } from "report/player.js";
import { FILTERS, cleared, state, update, watch } from "report/state.js";
import { counted, groupBy, percent, sorted } from "report/values.js";

const CASES_A_PAGE = 50;
const SPARK_POINTS = 40;
let [listed, current] = [[], null];

const filter = (changes) => update({ ...changes, ...cleared(["case", "t", "point"]), view: "explorer" });
const search = searchBox("Search cases", (q) => filter({ q }));
const menus = span("menus");

const withMark = (name) => [...groupBy(cases.filter((one) => one.marks[name] != null), (one) => one.marks[name])];
const stages = sorted(withMark("stage"), ([, [one]]) => one.marks.stagesReached).map(([stage]) => stage);
const reasons = sorted(withMark("reason"), ([, members]) => members.length, true).map(([reason]) => reason);

function showFilters() {
  const setter = (key) => (value) => filter({ [key]: value });
  const present = new Set(cases.flatMap((one) => (one.error == null ? one.outcome : [one.outcome, "error"])));
  const outcomes = [
    ["", "All outcomes"],
    ["failure", "Any failure"],
    ...(present.has("assisted") || state.outcome === "unassisted" ? [["unassisted", "Not done"]] : []),
    ...[...OUTCOMES].filter(([key]) => key !== "failure" && present.has(key)).map(([key, { name }]) => [key, name]),
    ...(cases.some((one) => one.label && one.call != null) ? [["disputed", "Judge and label disagree"]] : []),
  ];
  const orders = metrics.flatMap(({ name }) => [[`-${name}`, `Highest ${name}`], [name, `Lowest ${name}`]]);
  const [bin, bins] = (state.bin ?? "").split("/").map(Number);
  const removable = (key, text) => state[key] && button(`${text} ×`, () => filter({ [key]: null }), { className: "token" });
  if (search.value !== (state.q ?? "")) search.value = state.q ?? "";
  const inBenchmark = (rows) => rows.filter((row) => !state.benchmark || row.benchmark === state.benchmark);
  const chooseBenchmark = (benchmark) => filter({ benchmark, policy: null, task: null });
  fill(
    menus,
    benchmarks.length > 1 && selectOrAll("Benchmark", "All benchmarks", benchmarks, state.benchmark, chooseBenchmark),
    selectOrAll("Policy", "All policies", inBenchmark(policies).map((row) => row.model), state.policy, setter("policy")),
    selectOrAll("Task", "All tasks", inBenchmark(groups).map((row) => row.task), state.task, setter("task")),
    select("Outcome", outcomes, state.outcome ?? "", setter("outcome")),
    stages.length > 0 && selectOrAll("Furthest stage", "All stages", stages, state.stage, setter("stage")),
    reasons.length > 0 && selectOrAll("Reason", "All reasons", reasons, state.reason, setter("reason")),
    select("Order", [["", "Run order"], ["id", "By case id"], ...orders], state.sort ?? "", setter("sort")),
    removable("bin", `Max progress ${Math.round((100 * bin) / bins)}–${Math.round((100 * (bin + 1)) / bins)}%`),
    removable("reached", `Reached ${state.reached}%`),
    removable("set", sets.get(state.set)?.label ?? state.set),
    FILTERS.some((key) => state[key]) && button("Clear", () => update(cleared(FILTERS))),
  );
}

function sparkline({ curve, outcome }) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [picture, line] = [make("svg"), make("polyline")];
  const points = Array.from({ length: curve ? SPARK_POINTS + 1 : 0 }, (_, x) => {
    return `${x},${20 - 20 * curve[Math.round((x / SPARK_POINTS) * (curve.length - 1))]}`;
  });
  picture.setAttribute("viewBox", `-1 -1 ${SPARK_POINTS + 2} 22`);
  line.setAttribute("points", points.join(" "));
  line.setAttribute("stroke", OUTCOMES.get(outcome).color);
  return fill(picture, line);
}

/** A case opens at the moment that it is listed for: its set's own, or else that of its failure. */
function momentOf(one) {
  const t = sets.get(state.set)?.members.get(one);
  return t == null ? failureMoment(one) : { t, point: null };
}

function open(one) {
  if (!one) return;
  // Side by side, the second lane follows to the same policy's rollout of the new trial.
  const second = caseWithKey(state.vs);
  const followed = second && current && rivalsOf(current).includes(second);
  const vs = followed ? rivalsOf(one).find((rival) => rival.group.model === second.group.model)?.key : state.vs;
  const isPicked = state.outcome || state.stage || state.reason || state.set;
  update({ case: one.key, vs, ...(isPicked ? momentOf(one) : cleared(["t", "point"])), view: "explorer" });
}

/** On a narrow screen the list lies below the player. */
function openInSight(one) {
  open(one);
  if ($("#player").getBoundingClientRect().top < 0) $("#player").scrollIntoView();
}

function item(one) {
  const peak = valueOf(one, "MP");
  const label = [
    metrics.length > 0 && sparkline(one),
    span("id", one.id),
    span("muted", `${one.group.policy.name} · ${one.group.task}`),
    span("result", outcomeChip(one), one.marks.reason && `${one.marks.reason} `, peak != null && span("muted", one.label || one.call == null ? `MP ${percent(peak)}` : `judge · MP ${percent(peak)}`)),
  ];
  const isSecond = one.key === state.vs;
  return element(
    "li",
    { "aria-current": String(one === current) },
    button(label, () => openInSight(one), { className: "open" }),
    button("vs", () => player.compare(isSecond ? null : one.key), {
      className: "versus",
      title: "Show beside the open case",
      "aria-label": `Compare with ${one.id}`,
      "aria-pressed": String(isSecond),
    }),
  );
}

function showList(page = Math.floor(Math.max(0, listed.indexOf(current)) / CASES_A_PAGE)) {
  const scrolled = $("#case-list ul")?.scrollTop ?? 0;
  const list = element("ul", {}, pageOf(listed, page, CASES_A_PAGE).map(item));
  const count = element("p", { className: "muted", id: "case-count" }, counted(listed.length, "case"));
  fill($("#case-list"), count, list, pager(listed.length, page, CASES_A_PAGE, showList));
  const row = $('[aria-current="true"]', list);
  const lowest = row ? row.offsetTop + row.offsetHeight - list.clientHeight : 0;
  list.scrollTop = row ? Math.min(row.offsetTop, Math.max(scrolled, lowest)) : 0;
}

function showSelection() {
  const named = caseWithKey(state.case);
  const isLost = Boolean(state.case) && !named;
  current = isLost ? null : (named ?? listed[0]);
  $("#lost").hidden = !isLost;
  fill($("#lost"), isLost && `This run has no case ${state.case}. Choose one from the list.`);
  const isDrilled = !named && FILTERS.some((key) => state[key]);
  const { t, point } = isDrilled && !state.t && state.point == null ? momentOf(current) : state;
  const shown = [current, current && caseWithKey(state.vs)].filter(Boolean);
  showList();
  player.show(shown, t != null ? { time: Number(t) || 0 } : { point: point == null ? null : Number(point) });
}

const KEYS = {
  " ": () => player.toggle(),
  arrowleft: () => player.stepSample(-1),
  arrowright: () => player.stepSample(1),
  ",": () => player.stepFrame(-1),
  ".": () => player.stepFrame(1),
  e: () => player.nextEvent(),
  j: () => open(listed[listed.indexOf(current) + 1]),
  k: () => open(listed[listed.indexOf(current) - 1]),
  "-": () => player.stepSpeed(-1),
  "+": () => player.stepSpeed(1),
  "=": () => player.stepSpeed(1),
};

/** Keys work while the player is in sight, unless text is being typed. Enter presses a button. */
function takes(event) {
  const { top, bottom } = $("#player").getBoundingClientRect();
  const isTyping = event.target.matches('textarea, input:is([type="search"], [type="text"], [type="checkbox"])');
  const isInSight = current && top < innerHeight && bottom > 0;
  return isInSight && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey;
}

function onKey(event) {
  const act = KEYS[event.key.toLowerCase()];
  if (!act || !takes(event)) return;
  event.preventDefault();
  act();
}

export function showExplorer() {
  fill($("#filters"), search, menus);
  watch([...FILTERS, "sort"], () => {
    listed = matchingCases(state);
    showFilters();
  });
  watch([...FILTERS, "sort", "case", "vs", "t", "point"], showSelection);
  addEventListener("keydown", onKey);
  // Firefox presses a focused button when Space is let go, even if its keydown was taken.
  addEventListener("keyup", (event) => event.key === " " && takes(event) && event.preventDefault());
}
