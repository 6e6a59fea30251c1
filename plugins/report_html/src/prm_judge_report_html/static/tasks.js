// Each policy on each task, as a heat map and as a table.
import { drawChart, labelWidth } from "report/chart.js";
import { benchmarks, groups, measureNamed, measures, metricNamed, metrics, policies } from "report/data.js";
import { $, fill, pageOf, pager, select, span } from "report/dom.js";
import { deciding, figure, figureColumns, figureTip, inScope, linkColumn, sourceSubtitle } from "report/figures.js";
import { state, update, watch } from "report/state.js";
import { keptPage, table } from "report/table.js";
import { fixed, format, groupBy, isPercent, mean, sorted } from "report/values.js";

const TASKS_A_PAGE = 30;

const byTaskToo = () => measures.filter((measure) => groups.some((row) => row.outcomes[measure.name]));

/** The deciding measure, unless it is the same everywhere and so tells nothing. */
function firstTellingMetric(rows) {
  const varies = (metric) => new Set(rows.map((row) => figure(row, metric).value).filter((value) => value != null)).size > 1;
  const offered = [deciding(rows), ...byTaskToo()].filter((measure) => byTaskToo().includes(measure));
  return [...offered, ...metrics].find(varies) ?? offered[0];
}

function heatMap(metric, tasks, rows, isWhole) {
  const values = rows.map((row) => figure(row, metric).value).filter((value) => value != null);
  if (!values.length) return { empty: `${metric.label} is not defined for any of these cases.` };
  const ends = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const [low, high] = isPercent(metric.unit) ? [0, 1] : ends;
  const columns = [...new Set(inScope(policies).map((policy) => policy.model))];
  const columnWidth = (width) => (width - labelWidth(width)) / columns.length;
  const room = isWhole ? 60 : columnWidth($("#heat-map .chart").clientWidth);
  const cells = tasks.flat().flatMap((row) => {
    const { value, basis, from } = figure(row, metric);
    if (value == null) return [];
    const share = high > low ? (value - low) / (high - low) : 0.5;
    const text = isPercent(metric.unit) ? `${fixed(100 * value, 0)}%` : format(value, metric.unit);
    return {
      row: row.taskName,
      column: row.model,
      shade: metric.better === "higher" ? share : 1 - share,
      text: room > 110 && basis !== from ? `${text}  (${basis})` : room > 30 ? text : "",
      tip: figureTip(`${row.model} on ${row.taskName}`, row, metric),
      where: row.where,
    };
  });
  const longest = Math.max(...columns.map((name) => name.length));
  const heading = metric.isMeasure ? sourceSubtitle(rows, metric) : `${metric.label} (${metric.name}) by the judge`;
  return {
    name: "heatMap",
    subtitle: `${heading}, from ${format(low, metric.unit)} to ${format(high, metric.unit)}; darker is better`,
    leastWidth: 45 * columns.length,
    maxWidth: 300 + 220 * columns.length,
    datasets: { rows: cells },
    height: (tasks.length > 6 ? 30 : 44) * groupBy(cells, (cell) => cell.row).size,
    parameters: (width) => ({ names: columns, labelTilt: columnWidth(width) < 6.5 * longest ? 35 : 0 }),
  };
}

function showHeatMap(turnedTo) {
  const rows = inScope(groups);
  const metric = measureNamed(state.metric) ?? metricNamed(state.metric) ?? firstTellingMetric(rows);
  const byTask = [...groupBy(rows, (row) => row.taskName).values()];
  const level = (task) => mean(task.map((row) => figure(row, metric).value));
  const tasks = sorted(byTask, level, metric.better === "higher");
  const page = keptPage("#heat-map", tasks.length, TASKS_A_PAGE, turnedTo);
  const choices = [...byTaskToo().map((one) => [one.name, `${one.label} ${one.arrow}`]), ...metrics.map((one) => [one.name, `${one.name} ${one.arrow}  ${one.label}`])];
  fill(
    $("#heat-map .controls"),
    choices.length > 1 && select("Metric", choices, metric.name, (name) => update({ metric: name })),
    span("muted", metric.meaning),
    pager(tasks.length, page, TASKS_A_PAGE, showHeatMap),
  );
  drawChart($("#heat-map .chart"), (isWhole) => heatMap(metric, isWhole ? tasks : pageOf(tasks, page, TASKS_A_PAGE), rows, isWhole));
}

function showTable() {
  const columns = [linkColumn("Task", (row) => row.task), { label: "Policy", value: (row) => row.model }];
  const measure = deciding(inScope(groups));
  const best = sorted(inScope(groups), (row) => figure(row, measure).value, measure.better === "higher");
  const sectionOf = benchmarks.length > 1 ? (row) => row.benchmark : null;
  const rows = sectionOf ? sorted(best, sectionOf) : best;
  fill($("#task-table"), table([...columns, ...figureColumns(rows)], rows, { title: "Policies by task", sectionOf }));
}

export function showTasks() {
  watch(["scope", "metric"], showHeatMap);
  watch(["scope"], showTable);
}
