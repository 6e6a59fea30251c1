// @ts-check
// The tables that other plugins add, under their sections.
import { drawChart } from "report/chart.js";
import { addSet, benchmarks, cases, policies, run } from "report/data.js";
import { $, element, fill, select } from "report/dom.js";
import { charted, chosenPolicies } from "report/figures.js";
import { heatMap } from "report/heat-map.js";
import { widest } from "report/names.js";
import { linkTo, state, watch } from "report/state.js";
import { table } from "report/table.js";
import { counted, format } from "report/values.js";

/**
 * @import { Table, View, Where } from "report/data.js"
 * @typedef {{ cells: unknown[], benchmark: unknown, count: number, where?: Where }} Entry A table's row.
 * @typedef {{ container: HTMLElement, details: HTMLDetailsElement, part?: string }} Kept
 */

const PROSE_ABOVE = 50;

/** @type {Map<string, Kept>} By table, what outlasts a change of the data. */
const kept = new Map();

/** @param {unknown} benchmark */
const isInScope = (benchmark) => !state.scope || benchmark == null || benchmark === state.scope;

/**
 * Each row with its cases, as a set under the name that its mark has.
 * @param {Table} given
 * @returns {Entry[]}
 */
function entriesOf({ name, title, columns, rows, cases: linked, moments, views }) {
  const labels = new Map(views?.flatMap((view) => view.rows.map((row) => [row.place, String(row.label)])));
  const column = columns.findIndex(({ key }) => key === "benchmark");
  return rows.map((cells, place) => {
    const members = linked[place].flatMap((number) => (number == null ? [] : cases[number]));
    const [first, ...others] = new Set(members.map((one) => one.group.benchmark));
    const entry = { cells, benchmark: cells[column] ?? (others.length ? null : first), count: members.length };
    if (!members.length) return entry;
    const set = addSet(`${name}.${place + 1}`, labels.get(place) ?? `${title}, row ${place + 1}`, members, {
      moments: moments[place]?.filter((_, at) => linked[place][at] != null),
    });
    // Two cases in a plain table's row are there to be compared.
    const pair = { vs: members.length === 2 ? members[1].key : null, case: members[0].key };
    return { ...entry, where: { set, ...(views ? {} : pair) } };
  });
}

/**
 * @param {Table} given
 * @param {Entry[]} entries
 */
function listing({ title, columns, rows }, entries) {
  const shown = columns.flatMap(({ key, label, unit }, place) => {
    if (key === "benchmark" && benchmarks.length === 1) return [];
    const isProse = rows.some((cells) => typeof cells[place] === "string" && cells[place].length > PROSE_ABOVE);
    const isNumber = rows.some((cells) => typeof cells[place] === "number");
    return {
      label,
      className: isNumber ? "number" : isProse ? "prose" : null,
      descending: isNumber,
      value: (/** @type {Entry} */ { cells }) => cells[place],
      cell: (/** @type {Entry} */ { cells }) => format(cells[place], unit),
    };
  });
  const [label, verb] = cases.some((one) => Object.keys(one.views).length) ? ["Video", "Watch"] : ["Rollouts", "See"];
  const links = {
    label,
    className: "name",
    descending: true,
    value: (/** @type {Entry} */ { count }) => count,
    cell: (/** @type {Entry} */ { count, where }) =>
      where && element("a", { href: linkTo(where) }, count === 1 ? verb : `${verb} ${counted(count, "rollout")}`),
    copied: [],
  };
  return table(entries.some((entry) => entry.count) ? [links, ...shown] : shown, entries, { title, pageSize: 12 });
}

/**
 * Those of the chosen benchmark and policies and, where only a few fit, of the first few.
 * @param {View} view
 */
function marksShown(view) {
  const all = view.rows.filter((row) => isInScope(/** @type {Where} */ (row.about).benchmark));
  const wanted = new Set(view.isByPolicy ? charted() : chosenPolicies());
  const own = all.filter((row) => row.policy >= policies.length || wanted.has(policies[row.policy]));
  if (own.length || state.charted) return own;
  // The first few policies are all of other benchmarks than this chart's.
  const first = view.series.slice(0, run.mostCharted).map(({ name }) => name);
  return all.filter((row) => first.includes(row.series));
}

/**
 * Stages are tilted where their words don't fit side by side.
 * @param {string[]} names
 * @param {number} room
 */
function stageLabels(names, room) {
  const each = (room - 70) / new Set(names).size - 6;
  const isTight = widest(names.flatMap((name) => name.split(/(?<=[ _/-])/))) > each;
  return isTight ? { names, room: 120, most: 1, tilt: 35 } : { names, room: each, most: 3 };
}

/**
 * @param {View} view
 * @param {Entry[]} entries
 * @param {number} room
 */
function content(view, entries, room) {
  const rows = marksShown(view).map((row) => ({ ...row, where: entries[row.place]?.where }));
  if (!rows.length) return { empty: "None of the chosen policies has a figure here." };
  /** @param {string} key */
  const textsOf = (key) => rows.map((/** @type {View["rows"][number]} */ row) => String(row[key]));
  const subtitle = [view.part, view.note].filter(Boolean).join(". ");
  if (view.name === "heatMap") {
    const cells = /** @type {(typeof rows[number] & import("report/heat-map.js").Cell)[]} */ (rows);
    return { ...heatMap(cells, room), subtitle };
  }
  const series = view.series.filter(({ name }) => rows.some((row) => row.series === name));
  return {
    ...view,
    series,
    subtitle,
    datasets: { rows },
    maxWidth: view.name === "scatter" ? 440 : undefined,
    columns:
      view.name === "funnel"
        ? stageLabels(textsOf("column"), room)
        : view.name === "namedTrend" && { names: textsOf("x"), room: 110, most: 2 },
    parameters: () => ({ names: series.map(({ name }) => name) }),
  };
}

/**
 * One of a table's charts at a time, with a menu if it has several.
 * @param {string} title
 * @param {View[]} views
 * @param {Entry[]} entries
 * @param {Kept} own
 */
function charts(title, views, entries, own) {
  const [menu, note] = [element("div", { className: "controls" }), element("p", { className: "muted" })];
  own.container.dataset.title = title;
  const show = () => {
    const offered = views.filter((view) => isInScope(view.benchmark));
    const view = offered.find((one) => one.part === own.part) ?? offered.at(0);
    const choose = (/** @type {string} */ part) => {
      own.part = part;
      show();
    };
    const choices = offered.map(({ part }) => [part, part]);
    fill(menu, offered.length > 1 && select(`${title}: which part`, choices, view?.part, choose));
    fill(note, view && `${view.note} Click to open the rollouts.`);
    drawChart(own.container, (/** @type {boolean} */ _, /** @type {number} */ room) =>
      view ? content(view, entries, room) : { empty: "This benchmark has no such figures." },
    );
  };
  watch(["scope", "charted"], show);
  return [menu, element("figure", {}, note, own.container)];
}

/**
 * @param {Table} given
 * @param {boolean} isAmongCharts
 */
function card(given, isAmongCharts) {
  const { name, title, description, views } = given;
  const entries = entriesOf(given);
  const [about, figures] = [element("p", { className: views ? "answer" : "muted" }), element("div")];
  watch(["scope"], () => {
    const shown = entries.filter((entry) => isInScope(entry.benchmark));
    // The sentence was written once, for the whole run.
    const whose = shown.length < entries.length ? "For all benchmarks. " : "";
    fill(about, description && (shown.length > 0 || !whose) && whose + description);
    fill(figures, listing(given, shown));
  });
  const own = kept.get(name) ?? { container: element("div", { className: "chart" }), details: element("details") };
  kept.set(name, own);
  const properties = { className: "card", "data-table": name };
  const { open } = own.details;
  // Where a chart gives the answer, tables are a click away.
  if (isAmongCharts && !views) {
    own.details = element("details", { open, ...properties }, element("summary", {}, title), about, figures);
    return own.details;
  }
  if (!views?.length) return element("div", properties, element("h3", {}, title), about, figures);
  own.details = element("details", { open }, element("summary", {}, "The figures"), figures);
  return element("div", properties, element("h3", {}, title), about, charts(title, views, entries, own), own.details);
}

export function showPluginTables() {
  const gone = new Set(document.querySelectorAll('section[id^="about-"]'));
  for (const [name, tables] of Map.groupBy(run.tables, (one) => one.section)) {
    const id = `about-${name.toLowerCase().replace(/\s+/g, "-")}`;
    const isSideBySide = tables.every((one) => one.views?.[0]?.isByPolicy);
    const hasCharts = tables.some((one) => one.views);
    const cards = tables.map((one) => card(one, hasCharts));
    const section = document.getElementById(id) ?? element("section", { id, "data-name": name });
    fill(section, element("h2", {}, name), isSideBySide ? element("div", { className: "views-of" }, cards) : cards);
    if (!gone.delete(section)) $(hasCharts ? "#leaderboard" : "#glossary").before(section);
  }
  for (const section of gone) section.remove();
}
