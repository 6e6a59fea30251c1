// An aggregate figure with its count, interval and rank, as a table cell or a tooltip.
import { measureNamed, measures, metrics, policies, run } from "report/data.js";
import { element, span } from "report/dom.js";
import { linkTo, state } from "report/state.js";
import { format, interval, isPercent } from "report/values.js";

export const inScope = (rows) => rows.filter((row) => !state.scope || row.benchmark === state.scope);
export const explanation = (metric) => `${metric.label} (${metric.better} is better). ${metric.meaning}`;

export function figure(row, metric) {
  if (metric.isMeasure) return measured(row, metric);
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

export const success = () => measureNamed("success");

/** The measure that decides for these rows. Where their benchmarks differ, all have success. */
export function deciding(rows) {
  const decidingIn = new Map(run.deciding);
  const names = [...new Set(rows.map((row) => decidingIn.get(row.benchmark)))];
  return (names.length === 1 && measureNamed(names[0])) || success();
}

function measured(row, { name, unit }) {
  const { value, ci_low: low, ci_high: high, source, labelled, known, successes, median } = row.outcomes[name] ?? {};
  const from = source === "judge" && labelled ? "labels and judge, unchecked" : SOURCES[source];
  const isCount = successes != null && source !== "corrected" && Math.abs(value - successes / known) < 1e-9;
  const basis = value == null ? (unit === "rate" ? "no rate" : "") : isCount ? `${successes}/${known}` : from;
  return { value, low, high, basis, from, median, source, range: interval(low, high, unit) };
}

/** What the rows' figures rest on, for a chart that is saved. */
export function sourceSubtitle(rows, measure = success()) {
  const figures = rows.map((row) => measured(row, measure)).filter(({ value }) => value != null);
  return `${measure.label}, ${[...new Set(figures.map(({ from }) => from))].join("; ")}`;
}

const withEnds = (name, figureOf) =>
  [["value", name], ["low", `${name} low`], ["high", `${name} high`]].map(([key, label]) => [label, (row) => figureOf(row)[key]]);

const measureColumn = (measure) => ({
  label: [`${measure.label} ${measure.arrow}`, element("small", {}, measure.name === "progress" ? "By the judge" : "Labels first")],
  title: `${measure.meaning} Random labels also speak for the other rollouts. Tasks weigh equally.`,
  className: "number",
  descending: measure.better === "higher",
  value: (row) => measured(row, measure).value,
  cell: (row) => figureCell(row, measure),
  copied: [...withEnds(measure.label, (row) => measured(row, measure)), [`${measure.label} from`, (row) => measured(row, measure).source]],
});

function figureCell(row, metric) {
  const { value, count, basis, from, range, median } = figure(row, metric);
  // The ranks on SR follow the verdict's source, so they go with its figure.
  const ranked = metric.name === "SR" ? {} : row;
  const [best, worst] = ranked.rank_range?.[metric.rankedAs ?? metric.name] ?? [];
  const letters = ranked.letters?.[metric.rankedAs ?? metric.name];
  const bar = metric.headline && isPercent(metric.unit) && value != null && span("bar");
  if (bar) bar.style.setProperty("--share", value);
  const rank = best && `rank ${best === worst ? best : `${best}–${worst}`}`;
  const notes = [(metric.unit === "rate" || count !== row.num_cases) && basis !== from && basis, rank].filter(Boolean);
  return [
    span(metric.headline ? "value headline" : "value", format(value, metric.unit), letters && element("sup", {}, letters)),
    bar,
    range && element("small", {}, range),
    notes.length > 0 && element("small", {}, notes.join(" · ")),
    median != null && element("small", {}, `successes’ median ${format(median, metric.unit)}`),
    value != null && from && element("small", {}, from),
  ];
}

export const linkColumn = (label, value) => ({
  label,
  value,
  className: "name",
  cell: (row) => element("a", { href: linkTo(row.where) }, value(row)),
});

export const figureColumns = (rows) => [
  ...measures.filter((measure) => rows.some((row) => row.outcomes[measure.name])).map(measureColumn),
  {
    label: "Rollouts",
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
  const tasks = Map.groupBy(cases, (one) => one.group);
  return cases.map((one) => 1 / tasks.size / tasks.get(one.group).length);
}

export function meanOver(cases, valueOf) {
  const defined = cases.filter((one) => valueOf(one) != null);
  return defined.length ? weightsOf(defined).reduce((sum, weight, at) => sum + weight * valueOf(defined[at]), 0) : null;
}

/** The policies that the reader chose, or else all. */
export function chosenPolicies() {
  const chosen = state.charted?.split(",");
  return inScope(policies).filter((policy) => !chosen || chosen.includes(encodeURIComponent(policy.name)));
}

/** For the charts that only a few policies fit: the first few, until the reader chooses. */
export const charted = () => chosenPolicies().slice(0, state.charted ? undefined : run.mostCharted);
