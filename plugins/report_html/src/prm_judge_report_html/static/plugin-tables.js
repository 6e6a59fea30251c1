// The tables that other plugins add, under their sections.
import { drawChart } from "report/chart.js";
import { addSet, benchmarks, cases, policies, run } from "report/data.js";
import { $, element, fill, select } from "report/dom.js";
import { charted } from "report/figures.js";
import { linkTo, state, watch } from "report/state.js";
import { table } from "report/table.js";
import { counted, format, groupBy } from "report/values.js";

const PROSE_ABOVE = 50;

/** By table, what outlasts a change of the data: its chart, the part chosen, and whether it is open. */
const kept = new Map();

function keptFor(name) {
  if (!kept.has(name)) kept.set(name, { container: element("div", { className: "chart" }), details: element("details") });
  return kept.get(name);
}

function card({ name, title, description, columns, rows, cases: linked, moments, views }, isAmongCharts) {
  const hasVideos = cases.some((one) => Object.keys(one.views).length);
  const verb = hasVideos ? "Watch" : "See";
  const tips = new Map(views?.flatMap((view) => view.rows.map((row) => [row.place, row.tip])));
  const records = rows.map((cells, place) => {
    const isKnown = (_, at) => linked[place][at] != null;
    const members = linked[place].filter(isKnown).map((number) => cases[number]);
    if (!members.length) return { cells, count: 0 };
    const label = tips.get(place)?.split("\n")[0] ?? `${title}, row ${place + 1}`;
    const set = addSet(`${name}.${place + 1}`, label, members, { moments: moments[place]?.filter(isKnown) });
    // Two cases in a plain table's row are there to be compared.
    const pair = { vs: members.length === 2 ? members[1].key : null, case: members[0].key };
    return { cells, count: members.length, where: { set, ...(views ? {} : pair) } };
  });
  const shown = columns.flatMap(({ key, label, unit }, place) => {
    if (key === "benchmark" && benchmarks.length === 1) return [];
    const isProse = rows.some((cells) => cells[place]?.length > PROSE_ABOVE);
    const isNumber = rows.some((cells) => typeof cells[place] === "number");
    return {
      label,
      className: isNumber ? "number" : isProse ? "prose" : null,
      descending: isNumber,
      value: ({ cells }) => cells[place],
      cell: ({ cells }) => format(cells[place], unit),
    };
  });
  const link = ({ count, where }) =>
    count > 0 && element("a", { href: linkTo(where) }, count === 1 ? verb : `${verb} ${counted(count, "case")}`);
  if (records.some((row) => row.count)) {
    shown.unshift({ label: hasVideos ? "Video" : "Cases", className: "name", value: (row) => row.count, cell: link, descending: true, copied: [] });
  }
  const listing = table(shown, records, { title, pageSize: 12 });
  const about = element("p", { className: views ? "answer" : "muted" }, description);
  const properties = { className: "card", "data-table": name };
  const own = keptFor(name);
  const details = (more, ...children) => (own.details = element("details", { open: own.details.open, ...more }, children));
  // Where a chart gives the answer, tables are a click away.
  if (isAmongCharts && !views) return details(properties, element("summary", {}, title), about, listing);
  const body = views?.length ? [charts(title, views, records, own), details({}, element("summary", {}, "The figures"), listing)] : listing;
  return element("div", properties, element("h3", {}, title), about, body);
}

function content(view, records) {
  const shown = new Set(charted().map((policy) => policies.indexOf(policy)));
  const isChosen = view.isByPolicy && (state.charted || view.rows.some((row) => shown.has(row.policy)));
  const first = new Set(view.series.slice(0, view.isByPolicy ? run.mostCharted : undefined).map(({ name }) => name));
  const rows = view.rows
    .filter((row) => (isChosen ? shown.has(row.policy) : first.has(row.series)))
    .map((row) => ({ ...row, where: records[row.place].where }));
  if (!rows.length) return { empty: "None of the chosen policies has a figure here." };
  const series = view.series.filter(({ name }) => rows.some((row) => row.series === name));
  const stages = view.name === "funnel" ? [...new Set(rows.map((row) => row.column))] : [];
  const longest = Math.max(0, ...stages.map((stage) => stage.length));
  return {
    ...view,
    series,
    datasets: { rows },
    subtitle: [view.part, view.note].filter(Boolean).join(". "),
    maxWidth: { heatMap: 200 + 170 * series.length, scatter: 440 }[view.name],
    parameters: (width) => ({ names: series.map(({ name }) => name), labelTilt: 6.5 * longest * stages.length > width - 70 ? 35 : 0 }),
  };
}

/** One of a table's charts at a time, with a menu if it has several. */
function charts(title, views, records, own) {
  const [menu, note] = [element("div", { className: "controls" }), element("p", { className: "muted" })];
  const { container } = own;
  container.dataset.title = title;
  const show = (view) => {
    fill(note, view && `${view.note} Click to open the rollouts.`);
    drawChart(container, () => (view ? content(view, records) : { empty: "This benchmark has no such figures." }));
  };
  watch(["scope", "charted"], () => {
    const offered = views.filter((view) => !state.scope || !view.benchmark || view.benchmark === state.scope);
    const choices = offered.map((view, place) => [place, view.part]);
    const chosen = Math.max(0, offered.findIndex((view) => view.part === own.part));
    const choose = (place) => {
      own.part = offered[place].part;
      show(offered[place]);
    };
    fill(menu, offered.length > 1 && select(`${title}: which part`, choices, chosen, choose));
    show(offered[chosen]);
  });
  return [menu, element("figure", {}, note, container)];
}

export function showPluginTables() {
  const gone = new Set(document.querySelectorAll('section[id^="about-"]'));
  for (const [name, tables] of groupBy(run.tables, (one) => one.section)) {
    const id = `about-${name.toLowerCase().replace(/\s+/g, "-")}`;
    const isSideBySide = tables.every((one) => one.views?.[0]?.isByPolicy);
    const hasCharts = tables.some((one) => one.views);
    const cards = tables.map((one) => card(one, hasCharts));
    const body = isSideBySide ? element("div", { className: "views-of" }, cards) : cards;
    const section = document.getElementById(id) ?? element("section", { id, "data-name": name });
    fill(section, element("h2", {}, name), body);
    if (!gone.delete(section)) $(hasCharts ? "#leaderboard" : "#glossary").before(section);
  }
  for (const section of gone) section.remove();
}
