// Each policy on each task, as a heat map and as a table.
import { drawChart, labelWidth } from "report/chart.js";
import { benchmarks, groups, metricNamed, metrics, policies } from "report/data.js";
import { $, fill, pageOf, pager, select, span } from "report/dom.js";
import { figure, figureColumns, figureTip, inScope, linkColumn, SUCCESS, successSubtitle } from "report/figures.js";
import { state, update, watch } from "report/state.js";
import { table } from "report/table.js";
import { fixed, format, groupBy, isPercent, mean, sorted } from "report/values.js";

const TASKS_A_PAGE = 30;

/** Success, unless it is the same everywhere and so tells nothing. */
function firstTellingMetric() {
  const varies = (metric) => new Set(groups.map((row) => figure(row, metric).value ?? 0)).size > 1;
  return [SUCCESS, ...metrics].find(varies) ?? SUCCESS;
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
    const { value, basis } = figure(row, metric);
    if (value == null) return [];
    const share = high > low ? (value - low) / (high - low) : 0.5;
    const text = isPercent(metric.unit) ? `${fixed(100 * value, 0)}%` : format(value, metric.unit);
    return {
      row: row.taskName,
      column: row.model,
      shade: metric.better === "higher" ? share : 1 - share,
      text: room > 110 ? `${text}  (${basis})` : room > 30 ? text : "",
      tip: figureTip(`${row.model} on ${row.taskName}`, row, metric),
      where: row.where,
    };
  });
  const longest = Math.max(...columns.map((name) => name.length));
  const heading = metric === SUCCESS ? successSubtitle(rows) : `${metric.label} (${metric.name}) by the judge`;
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

function showHeatMap(page = 0) {
  const metric = state.metric === "success" ? SUCCESS : metricNamed(state.metric) ?? firstTellingMetric();
  const rows = inScope(groups);
  const byTask = [...groupBy(rows, (row) => row.taskName).values()];
  const level = (task) => mean(task.map((row) => figure(row, metric).value));
  const tasks = sorted(byTask, level, metric.better === "higher");
  const choices = [["success", "Success ↑"], ...metrics.map((one) => [one.name, `${one.name} ${one.arrow}  ${one.label}`])];
  fill(
    $("#heat-map .controls"),
    select("Metric", choices, metric === SUCCESS ? "success" : metric.name, (name) => update({ metric: name })),
    span("muted", metric.meaning),
    pager(tasks.length, page, TASKS_A_PAGE, showHeatMap),
  );
  drawChart($("#heat-map .chart"), (isWhole) => heatMap(metric, isWhole ? tasks : pageOf(tasks, page, TASKS_A_PAGE), rows, isWhole));
}

function showTable() {
  const columns = [linkColumn("Task", (row) => row.task), { label: "Policy", value: (row) => row.model }];
  const best = sorted(inScope(groups), (row) => row.success.value, true);
  const sectionOf = benchmarks.length > 1 ? (row) => row.benchmark : null;
  const rows = sectionOf ? sorted(best, sectionOf) : best;
  fill($("#task-table"), table([...columns, ...figureColumns()], rows, { title: "Policies by task", sectionOf }));
}

export function showTasks() {
  watch(["scope", "metric"], showHeatMap);
  watch(["scope"], showTable);
}
