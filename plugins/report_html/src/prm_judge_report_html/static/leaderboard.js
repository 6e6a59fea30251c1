// The leaderboard, as a table and as a chart of intervals.
import { drawChart } from "report/chart.js";
import { benchmarks, measureNamed, metrics, policies, run } from "report/data.js";
import { $, element, fill, select } from "report/dom.js";
import { charted, figure, figureColumns, figureTip, inScope, linkColumn, sourceSubtitle, success } from "report/figures.js";
import { state, update, watch } from "report/state.js";
import { table } from "report/table.js";

const METRIC_COLORS = ["#3d6fb4", "#e08a1e", "#8a929c"];

function showTable() {
  const isMedian = state.average === "median";
  const choices = [["", "Means"], ["median", "Medians"]];
  fill($("#leaderboard .controls"), metrics.length > 0 && select("Average", choices, isMedian ? "median" : "", (average) => update({ average })));
  const medians = run.medians.map((row) => ({ ...row, where: { benchmark: row.benchmark, policy: row.model } }));
  const rows = inScope(isMedian ? medians : policies);
  const has = (test) => rows.some(test);
  const notes = [
    has((row) => row.figures.some((one) => one.length > 2)) && "Under each figure is its 95% interval.",
    has((row) => Object.keys(row.letters ?? {}).length) &&
      "Policies that share a letter are not told apart at this sample size; a rank range holds every place that the data allow.",
    metrics.length > 0 && "The figures after Rollouts come from the judge’s curves.",
    measureNamed("time") && "In time to success, a failure counts as the time limit.",
    run.config.task_weighting === "tasks" && "Tasks are weighted equally.",
    isMedian && "Rates stay rates, and the figures before Rollouts stay means.",
  ];
  fill(
    $("#leaderboard-table"),
    table([linkColumn("Policy", (row) => row.model), ...figureColumns(rows)], rows, {
      title: "Leaderboard",
      sectionOf: benchmarks.length > 1 ? (row) => row.benchmark : null,
    }),
    element("p", { className: "footnote" }, notes.filter(Boolean).join(" ")),
  );
}

function ranking() {
  const shown = charted();
  const headline = [success(), ...metrics.filter((metric) => metric.headline && metric.name !== "SR")];
  const series = headline.map((metric, place) => ({ name: metric.label, color: METRIC_COLORS[place % METRIC_COLORS.length] }));
  const rows = shown.flatMap((policy) =>
    headline.map((metric) => ({
      ...figure(policy, metric),
      row: policy.name,
      series: metric.label,
      tip: figureTip(policy.name, policy, metric),
      where: policy.where,
    })),
  );
  if (!rows.some((row) => row.value != null)) return { empty: "The run has no headline figures." };
  return { name: "ranking", datasets: { rows }, series, subtitle: `${sourceSubtitle(shown)}. The others are the judge’s.`, height: shown.length * (14 * headline.length + 12) };
}

export function showLeaderboard() {
  watch(["scope", "average"], showTable);
  if ($("#ranking")) watch(["scope", "charted"], () => drawChart($("#ranking .chart"), ranking));
}
