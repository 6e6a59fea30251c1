// The tables that other plugins add, under their sections.
import { drawChart } from "report/chart.js";
import { addSet, benchmarks, cases, run } from "report/data.js";
import { $, element } from "report/dom.js";
import { linkTo } from "report/state.js";
import { table } from "report/table.js";
import { counted, format, groupBy } from "report/values.js";

const PROSE_ABOVE = 50;

function card({ name, title, description, columns, rows, cases: linked, chart }) {
  const records = rows.map((cells, place) => {
    const members = linked[place].map((number) => cases[number]);
    const set = members.length ? addSet(`${name}.${place + 1}`, `${title}, row ${place + 1}`, members) : null;
    // Two cases in a row are there to be compared.
    return { cells, count: members.length, where: { set, vs: members.length === 2 ? members[1].key : null, case: members[0]?.key } };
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
  const watch = ({ count, where }) =>
    count > 0 && element("a", { href: linkTo(where) }, count === 1 ? "Watch" : `Watch ${counted(count, "case")}`);
  if (records.some((row) => row.count)) {
    shown.unshift({ label: "Video", className: "name", value: (row) => row.count, cell: watch, descending: true, copied: [] });
  }
  return element(
    "div",
    { className: "card", "data-table": name },
    element("h3", {}, title),
    element("p", { className: chart ? "answer" : "muted" }, description),
    chart && drawn(title, chart, records),
    table(shown, records, { title, pageSize: 12 }),
  );
}

function drawn(title, chart, records) {
  const container = element("div", { className: "chart", "data-title": title });
  const rows = chart.datasets.rows.map((row) => ({ ...row, where: records[row.place].where }));
  drawChart(container, () => (rows.length ? { ...chart, datasets: { rows }, subtitle: chart.note } : { empty: "No rollout has an outcome." }));
  return element("figure", {}, element("p", { className: "muted" }, `${chart.note} Click to watch the rollouts.`), container);
}

export function showPluginTables() {
  for (const [name, tables] of groupBy(run.tables, (one) => one.section)) {
    const id = `about-${name.toLowerCase().replace(/\s+/g, "-")}`;
    $(tables.some((one) => one.chart) ? "#leaderboard" : "#glossary").before(element("section", { id, "data-name": name }, element("h2", {}, name), tables.map(card)));
  }
}
