// An aggregate figure with its count, interval and rank, as a table cell or a tooltip.
import { metrics, policies, run } from "report/data.js";
import { element, span } from "report/dom.js";
import { linkTo, state } from "report/state.js";
import { format, groupBy, interval, isPercent } from "report/values.js";

export const inScope = (rows) => rows.filter((row) => !state.scope || row.benchmark === state.scope);
export const explanation = (metric) => `${metric.label} (${metric.better} is better). ${metric.meaning}`;

export function figure(row, metric) {
  if (metric === SUCCESS) return success(row);
  const [value, count, low, high] = row.figures[metric.place];
  // A mean of task rates is no longer a count of rollouts.
  const isCount = metric.unit === "rate" && ("task" in row || run.config.task_weighting !== "tasks");
  return {
    value,
    count,
    low,
    high,
    basis: isCount && count ? `${Math.round(value * count)}/${count}` : `n = ${count}`,
    range: interval(low, high, metric.unit),
  };
}

export function figureTip(heading, row, metric) {
  const { value, basis, range, from = "by the judge" } = figure(row, metric);
  const lines = [heading, `${metric.label}: ${format(value, metric.unit)} (${[...new Set([basis, from])].join(", ")})`];
  return [...lines, ...(range ? [`95% interval: ${range}`] : [])].join("\n");
}

const SOURCES = { labels: "by the labels", corrected: "by random labels", judge: "judge alone, unchecked" };

/** The verdict's figure, which stands before the judge's own. */
export const SUCCESS = { name: "SR", label: "Success", unit: "rate", better: "higher", headline: true, meaning: "Each rollout counts by its label, or else by any call of the judge." };

function success(row) {
  const { value, ci_low: low, ci_high: high, source, labelled, known, successes } = row.success;
  const from = source === "judge" && labelled ? "labels and judge, unchecked" : SOURCES[source];
  const isCount = source !== "corrected" && Math.abs(value - successes / known) < 1e-9;
  const basis = value == null ? "no rate" : isCount ? `${successes}/${known}` : from;
  return { value, low, high, basis, from, range: interval(low, high, "rate") };
}

/** What the rows' success rests on, for a chart that is saved. */
export const successSubtitle = (rows) => `Success, ${[...new Set(rows.filter((row) => row.success.value != null).map((row) => success(row).from))].join("; ")}`;

const withEnds = (name, figureOf) =>
  [["value", name], ["low", `${name} low`], ["high", `${name} high`]].map(([key, label]) => [label, (row) => figureOf(row)[key]]);

const successColumn = () => ({
  label: ["Success ↑", element("small", {}, "Labels first")],
  title: "By the labels. Random ones also speak for the other rollouts; otherwise those go by any call of the judge. Tasks weigh equally.",
  className: "number",
  descending: true,
  value: (row) => row.success.value,
  cell: (row) => figureCell(row, SUCCESS),
  copied: [...withEnds("Success", success), ["Success from", (row) => row.success.source]],
});

/** The verdict's figure, where nothing can tell success. */
export const progressColumn = () => ({
  label: ["Final progress ↑", element("small", {}, "By the judge")],
  title: "Where the curves end, before smoothing. Tasks weigh equally.",
  className: "number",
  descending: true,
  value: (row) => row.progress?.value,
  cell: ({ progress }) => [span("value headline", format(progress?.value, "fraction")), progress && element("small", {}, interval(progress.low, progress.high, "fraction"))],
  copied: withEnds("Final progress", (row) => row.progress ?? {}),
});

function figureCell(row, metric) {
  const { value, count, basis, from, range } = figure(row, metric);
  // The ranks on SR follow the verdict's source, so they go with its figure.
  const ranked = metric.name === "SR" && metric !== SUCCESS ? {} : row;
  const [best, worst] = ranked.rank_range?.[metric.name] ?? [];
  const letters = ranked.letters?.[metric.name];
  const bar = metric.headline && isPercent(metric.unit) && value != null && span("bar");
  if (bar) bar.style.setProperty("--share", value);
  const rank = best && `rank ${best === worst ? best : `${best}–${worst}`}`;
  const notes = [(metric.unit === "rate" || count !== row.num_cases) && basis !== from && basis, rank].filter(Boolean);
  return [
    span(metric.headline ? "value headline" : "value", format(value, metric.unit), letters && element("sup", {}, letters)),
    bar,
    range && element("small", {}, range),
    notes.length > 0 && element("small", {}, notes.join(" · ")),
    value != null && from && element("small", {}, from),
  ];
}

export const linkColumn = (label, value) => ({
  label,
  value,
  className: "name",
  cell: (row) => element("a", { href: linkTo(row.where) }, value(row)),
});

export const figureColumns = () => [
  successColumn(),
  {
    label: "Cases",
    className: "number",
    descending: true,
    value: (row) => row.num_cases,
    cell: (row) => [
      span("value", row.num_cases || "Not judged"),
      row.num_errors > 0 &&
        element("a", { className: "lost", href: linkTo({ ...row.where, outcome: "error" }) }, `+${row.num_errors} not judged`),
    ],
  },
  ...metrics.map((metric) => ({
    label: [`${metric.name} ${metric.arrow}`, element("small", {}, metric.label)],
    title: explanation(metric),
    className: "number",
    descending: metric.better === "higher",
    value: (row) => row.figures[metric.place][0],
    cell: (row) => figureCell(row, metric),
    copied: withEnds(metric.name, (row) => figure(row, metric)),
  })),
];

/** Each case's weight among `cases`, as the run weighs its tasks. The weights add up to 1. */
export function weightsOf(cases) {
  if (run.config.task_weighting !== "tasks") return cases.map(() => 1 / cases.length);
  const tasks = groupBy(cases, (one) => one.group);
  return cases.map((one) => 1 / tasks.size / tasks.get(one.group).length);
}

export function meanOver(cases, valueOf) {
  const defined = cases.filter((one) => valueOf(one) != null);
  return defined.length ? weightsOf(defined).reduce((sum, weight, at) => sum + weight * valueOf(defined[at]), 0) : null;
}

const CHARTED = 8;

/** The policies that the charts show: those that the reader chose, or else the first few. */
export function charted() {
  const chosen = state.charted?.split(",").map(Number);
  const all = inScope(policies);
  return chosen ? all.filter((policy) => chosen.includes(policies.indexOf(policy))) : all.slice(0, CHARTED);
}
