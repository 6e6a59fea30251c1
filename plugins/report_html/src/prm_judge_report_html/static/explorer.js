// The explorer's filters and list of cases, and its keys.
import { matchingCases } from "report/case-filter.js";
import { OUTCOMES, benchmarks, caseWithKey, cases, failureMoment, groups, metrics, policies, rivalsOf, sets, valueOf } from "report/data.js";
import { $, button, element, fill, pageOf, pager, searchBox, select, selectOrAll, span } from "report/dom.js";
import { inScope } from "report/figures.js";
import { outcomeChip } from "report/lane.js";
import { focus } from "report/place.js";
import { player } from "report/player.js";
import { FILTERS, SELECTION, cleared, state, update, watch } from "report/state.js";
import { counted, percent, sorted } from "report/values.js";

const CASES_A_PAGE = 50;
const SPARK_POINTS = 40;
let [listed, current, shownPage] = [[], null, 0];

/** Side by side, the second lane goes with the first to the same policy's rollout of the new trial. */
function rivalFor(one) {
  const second = caseWithKey(state.vs);
  return one && second ? rivalsOf(one).find((rival) => rival.group.model === second.group.model)?.key : null;
}

function filter(changes) {
  const [first] = matchingCases({ ...state, ...changes });
  update({ ...changes, ...cleared(["case", "t", "point"]), vs: rivalFor(first), view: "explorer" });
}

const search = searchBox("Search rollouts", (q) => filter({ q }));
const menus = span("menus");
fill($("#filters"), search, menus);

function showFilters() {
  const withMark = (name) => [...Map.groupBy(cases.filter((one) => one.marks[name] != null), (one) => one.marks[name])];
  const stages = sorted(withMark("stage"), ([, [one]]) => one.marks.stagesReached).map(([stage]) => stage);
  const reasons = sorted(withMark("reason"), ([, members]) => members.length, true).map(([reason]) => reason);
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
  const inBenchmark = (rows) => inScope(rows).filter((row) => !state.benchmark || row.benchmark === state.benchmark);
  const chooseBenchmark = (benchmark) => filter({ benchmark, policy: null, task: null });
  fill(
    menus,
    benchmarks.length > 1 && !state.scope && selectOrAll("Benchmark", "All benchmarks", benchmarks, state.benchmark, chooseBenchmark),
    selectOrAll("Policy", "All policies", inBenchmark(policies).map((row) => row.model), state.policy, setter("policy")),
    selectOrAll("Task", "All tasks", inBenchmark(groups).map((row) => row.task), state.task, setter("task")),
    select("Outcome", outcomes, state.outcome ?? "", setter("outcome")),
    (stages.length > 0 || state.stage) && selectOrAll("Furthest stage", "All stages", stages, state.stage, setter("stage")),
    (reasons.length > 0 || state.reason) && selectOrAll("Reason", "All reasons", reasons, state.reason, setter("reason")),
    select("Order", [["", "Run order"], ["id", "By id"], ...orders], state.sort ?? "", setter("sort")),
    (benchmarks.length === 1 || state.scope) && removable("benchmark", state.benchmark),
    removable("bin", `Max progress ${Math.round((100 * bin) / bins)}–${Math.round((100 * (bin + 1)) / bins)}%`),
    removable("reached", `Reached ${state.reached}%`),
    removable("set", sets.get(state.set)?.label ?? state.set),
    FILTERS.some((key) => state[key]) && button("Clear", () => (state.case ? update : filter)(cleared(FILTERS))),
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
  // A second case that is no rival was chosen by hand, and stays.
  const isRival = current && rivalsOf(current).includes(caseWithKey(state.vs));
  const vs = isRival ? rivalFor(one) : state.vs === one.key ? null : state.vs;
  const isPicked = state.outcome || state.stage || state.reason || state.set;
  update({ case: one.key, vs, ...(isPicked ? momentOf(one) : cleared(["t", "point"])), view: "explorer" });
}

/** On a narrow screen the list lies below the player. */
function openInSight(one, event) {
  open(one);
  // After a click, Space should play it and not open it again.
  if (event.detail) focus($("#player"));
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
    button(label, (event) => openInSight(one, event), { className: "open" }),
    button("vs", () => player.compare(isSecond ? null : one.key), {
      className: "versus",
      title: "Show beside the open rollout",
      "aria-label": `Compare with ${one.id}`,
      "aria-pressed": String(isSecond),
    }),
  );
}

function showList(page) {
  shownPage = page;
  const scrolled = $("#case-list ul")?.scrollTop ?? 0;
  const list = element("ul", {}, pageOf(listed, page, CASES_A_PAGE).map(item));
  const count = element("p", { className: "muted", id: "case-count" }, counted(listed.length, "rollout"));
  fill($("#case-list"), count, list, pager(listed.length, page, CASES_A_PAGE, showList));
  const row = $('[aria-current="true"]', list);
  const lowest = row ? row.offsetTop + row.offsetHeight - list.clientHeight : 0;
  list.scrollTop = row ? Math.min(row.offsetTop, Math.max(scrolled, lowest)) : 0;
}

/** The case of this key, or else the first that is listed. Gives what the lanes should show. */
function choose(key) {
  const named = caseWithKey(key);
  const isLost = Boolean(state.case) && !named;
  current = isLost ? null : (named ?? listed[0]);
  $("#lost").hidden = !isLost;
  fill($("#lost"), isLost && `This run has no rollout ${state.case}. Choose one from the list.`);
  return current ? [...new Set([current, caseWithKey(state.vs) ?? current])] : [];
}

function showSelection() {
  const shown = choose(state.case);
  const isDrilled = !state.case && FILTERS.some((key) => state[key]);
  const { t, point } = isDrilled && !state.t && state.point == null ? momentOf(current) : state;
  showList(Math.floor(Math.max(0, listed.indexOf(current)) / CASES_A_PAGE));
  player.show(shown, t != null ? { time: Number(t) || 0 } : { point: point == null ? null : Number(point) });
}

/** With newer data the open case stays and plays on, even if it was only the first of the list. */
function keepSelection() {
  const shown = choose(current.key);
  showList(Math.min(shownPage, Math.floor(Math.max(0, listed.length - 1) / CASES_A_PAGE)));
  player.show(shown);
}

const KEYS = {
  ...player.keys,
  j: () => open(listed[listed.indexOf(current) + 1]),
  k: () => open(listed[listed.indexOf(current) - 1]),
};

/** Keys work while the player is in sight, unless the control that has the focus has a use for them. */
function onKey(event) {
  const act = KEYS[event.key.toLowerCase()];
  const { top, bottom } = $("#player").getBoundingClientRect();
  const isInSight = current && top < innerHeight && bottom > 0;
  const isTaken = event.target.matches(`select, textarea, input:not([type="range"])${event.key === " " ? ", button, summary" : ""}`);
  if (!act || !isInSight || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
}
addEventListener("keydown", onKey);

export function showExplorer() {
  const picking = ["scope", ...FILTERS, "sort"];
  watch(picking, () => {
    listed = matchingCases(state);
    showFilters();
  });
  watch(["speed"], () => player.clock.setSpeed(Number(state.speed)));
  // The open case is of the data before only when this is called for newer data.
  const isOutdated = () => current && caseWithKey(current.key) && caseWithKey(current.key) !== current;
  watch([...picking, ...SELECTION], () => (isOutdated() ? keepSelection() : showSelection()));
}
