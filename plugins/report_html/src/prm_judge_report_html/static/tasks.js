// Each policy on each task, as a heat map and as a table.
import { drawChart } from "report/chart.js";
import { benchmarks, groups, measureNamed, measures, metricNamed, metrics } from "report/data.js";
import { $, fill, pageOf, pager, select, span } from "report/dom.js";
import { chosenPolicies, deciding, figure, figureColumns, figureTip, inScope, linkColumn, sourceSubtitle } from "report/figures.js";
import { heatMap } from "report/heat-map.js";
import { state, update, watch } from "report/state.js";
import { keptPage, table } from "report/table.js";
import { fixed, format, isPercent, mean, sorted } from "report/values.js";

const TASKS_A_PAGE = 30;

const byTaskToo = () => measures.filter((measure) => groups.some((row) => row.outcomes[measure.name]));

/** The deciding measure, unless it is the same everywhere and so tells nothing. */
function firstTellingMetric(rows) {
  const varies = (metric) => new Set(rows.map((row) => figure(row, metric).value).filter((value) => value != null)).size > 1;
  const offered = [deciding(rows), ...byTaskToo()].filter((measure) => byTaskToo().includes(measure));
  return [...offered, ...metrics].find(varies) ?? offered[0];
}

/** Where there is no figure, the cell says why. */
function blankCell(row) {
  const text = !row ? "not run" : row.num_cases ? "no figure" : "not judged";
  return { text, blank: true, shade: 0 };
}

function content(metric, tasks, rows, room) {
  const values = rows.map((row) => figure(row, metric).value).filter((value) => value != null);
  if (!values.length) return { empty: `${metric.label} is not defined for any of these rollouts.` };
  const ends = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const [low, high] = isPercent(metric.unit) ? [0, 1] : ends;
  const filledCell = (row) => {
    const { value, basis, from } = figure(row, metric);
    if (value == null) return null;
    const share = high > low ? (value - low) / (high - low) : 0.5;
    const text = isPercent(metric.unit) ? `${fixed(100 * value, 0)}%` : format(value, metric.unit);
    return {
      shade: metric.better === "higher" ? share : 1 - share,
      text: basis === from ? text : `${text} (${basis})`,
      tip: figureTip(`${row.model} on ${row.taskName}`, row, metric),
    };
  };
  const columns = [...new Set(chosenPolicies().map((policy) => policy.model))];
  const cells = tasks.flatMap((own) =>
    columns.map((model) => {
      const [{ taskName, where }] = own;
      const row = own.find((one) => one.model === model);
      const cell = (row && filledCell(row)) ?? blankCell(row);
      const tip = `${model} on ${taskName}: ${cell.text}`;
      return { row: taskName, column: model, tip, where: row?.where, about: { ...where, policy: model }, ...cell };
    }),
  );
  const heading = metric.isMeasure ? sourceSubtitle(rows, metric) : `${metric.label} (${metric.name}) by the judge`;
  return { ...heatMap(cells, room), subtitle: `${heading}, from ${format(low, metric.unit)} to ${format(high, metric.unit)}; darker is better.` };
}

function showHeatMap(turnedTo) {
  const wanted = new Set(chosenPolicies());
  const rows = groups.filter((row) => wanted.has(row.policy));
  const metric = measureNamed(state.metric) ?? metricNamed(state.metric) ?? firstTellingMetric(inScope(groups));
  const byTask = [...Map.groupBy(rows, (row) => row.taskName).values()];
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
  drawChart($("#heat-map .chart"), (isWhole, room) => content(metric, isWhole ? tasks : pageOf(tasks, page, TASKS_A_PAGE), rows, room));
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
  watch(["scope", "charted", "metric"], showHeatMap);
  watch(["scope"], showTable);
}
