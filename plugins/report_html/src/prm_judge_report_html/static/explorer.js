// The explorer's filters and list of cases, and its keys.
import { matchingCases } from "report/case-filter.js";
import { OUTCOMES, benchmarks, caseWithKey, cases, failurePoint, groups, metrics, policies, sets, valueOf } from "report/data.js";
import { $, button, element, fill, pageOf, pager, searchBox, select, selectOrAll, span } from "report/dom.js";
import { outcomeChip } from "report/lane.js";
import { player } from "report/player.js";
import { FILTERS, cleared, state, update, watch } from "report/state.js";
import { counted, percent } from "report/values.js";

const CASES_A_PAGE = 50;
const SPARK_POINTS = 40;
let [listed, current] = [[], null];

const filter = (changes) => update({ ...changes, ...cleared(["case", "t", "point"]), view: "explorer" });
const search = searchBox("Search cases", (q) => filter({ q }));
const menus = span("menus");

function showFilters() {
  const setter = (key) => (value) => filter({ [key]: value });
  const present = new Set(cases.map((one) => one.outcome));
  const outcomes = [
    ["", "All outcomes"],
    ["failure", "Any failure"],
    ...[...OUTCOMES].filter(([key]) => key !== "failure" && present.has(key)).map(([key, { name }]) => [key, name]),
    ...(cases.some((one) => one.label) ? [["disputed", "Judge and label disagree"]] : []),
  ];
  const orders = metrics.flatMap(({ name }) => [[`-${name}`, `Highest ${name}`], [name, `Lowest ${name}`]]);
  const [bin, bins] = (state.bin ?? "").split("/").map(Number);
  const removable = (key, text) => state[key] && button(`${text} ×`, () => filter({ [key]: null }), { className: "token" });
  if (search.value !== (state.q ?? "")) search.value = state.q ?? "";
  const focused = menus.contains(document.activeElement) && document.activeElement.ariaLabel;
  fill(
    menus,
    benchmarks.length > 1 && selectOrAll("Benchmark", "All benchmarks", benchmarks, state.benchmark, setter("benchmark")),
    selectOrAll("Policy", "All policies", policies.map((row) => row.model), state.policy, setter("policy")),
    selectOrAll("Task", "All tasks", groups.map((row) => row.task), state.task, setter("task")),
    select("Outcome", outcomes, state.outcome ?? "", setter("outcome")),
    select("Order", [["", "Run order"], ["id", "By case id"], ...orders], state.sort ?? "", setter("sort")),
    removable("bin", `Max progress ${Math.round((100 * bin) / bins)}–${Math.round((100 * (bin + 1)) / bins)}%`),
    removable("set", sets.get(state.set)?.label ?? state.set),
    FILTERS.some((key) => state[key]) && button("Clear", () => update(cleared(FILTERS))),
  );
  if (focused) $(`[aria-label="${focused}"]`, menus)?.focus();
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

/** A list of failures is there to show them, so its cases open at the moment they fail. */
const open = (one) => one && update({ case: one.key, t: null, point: state.outcome ? failurePoint(one) : null, view: "explorer" });

function item(one) {
  const peak = valueOf(one, "MP");
  const label = [
    sparkline(one),
    span("id", one.id),
    span("muted", `${one.group.policy.name} · ${one.group.task}`),
    span("result", outcomeChip(one), peak != null && span("muted", `MP ${percent(peak)}`)),
  ];
  const isSecond = one.key === state.vs;
  return element(
    "li",
    { "aria-current": String(one === current) },
    button(label, () => open(one), { className: "open" }),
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
  current = named ?? listed[0];
  const isDrilled = !named && FILTERS.some((key) => state[key]);
  const point = state.point ?? (isDrilled ? failurePoint(current) : null);
  const shown = [current, current && caseWithKey(state.vs)].filter(Boolean);
  showList();
  player.show(shown, state.t ? { time: Number(state.t) || 0 } : { point: point == null ? null : Number(point) });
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

/** Keys work while the player is in sight, unless a control needs them. */
function onKey(event) {
  const { top, bottom } = $("#player").getBoundingClientRect();
  const act = KEYS[event.key.toLowerCase()];
  const isTaken = event.target.matches(`select, textarea, input[type="search"]${event.key === " " ? ", button, summary" : ""}`);
  if (!act || isTaken || event.ctrlKey || event.metaKey || event.altKey || top > innerHeight || bottom < 0) return;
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
}
