// How far each policy gets: milestones, mean curves, and the two outcome profiles.
import { withCurve } from "report/case-sets.js";
import { drawChart } from "report/chart.js";
import { metricsNamed, scoredCases, valueOf } from "report/data.js";
import { $ } from "report/dom.js";
import { charted, figure, figureTip, meanOver, sourceSubtitle, success, weightsOf } from "report/figures.js";
import { watch } from "report/state.js";
import { counted, fixed, percent } from "report/values.js";

const [STEPS, FEW, HEIGHT] = [50, 3, 230];
const leading = () => charted().filter((policy) => policy.num_cases);

function milestones() {
  const series = leading();
  const rows = series.flatMap((policy) =>
    [...metricsNamed("M25", "M50", "M75"), success()].map((metric) => ({
      column: metric === success() ? "Success" : `≥ ${metric.name.slice(1)}%`,
      value: figure(policy, metric).value,
      series: policy.name,
      tip: figureTip(policy.name, policy, metric),
      where: { ...policy.where, ...(metric === success() ? { outcome: "success" } : { reached: metric.name.slice(1) }) },
    })),
  );
  if (!rows.length) return { empty: "The run has no milestone figures." };
  return { name: "milestones", datasets: { rows }, series, subtitle: `Milestones are the judge’s. ${sourceSubtitle(series)}`, height: HEIGHT };
}

/** Each step's values over the cases, with every episode stretched to the same length. */
function resampled(cases) {
  const steps = Array.from({ length: STEPS + 1 }, () => new Float32Array(cases.length));
  cases.forEach(({ curve, clock, frames }, row) => {
    const times = clock ?? frames ?? curve.map((_, index) => index);
    const last = curve.length - 1;
    for (let step = 0, at = 0; step <= STEPS; step++) {
      const time = (times[last] * step) / STEPS;
      while (at < last && times[at + 1] <= time) at++;
      const share = at < last && time > times[at] ? (time - times[at]) / (times[at + 1] - times[at]) : 0;
      steps[step][row] = share ? curve[at] + share * (curve[at + 1] - curve[at]) : curve[at];
    }
  });
  return steps;
}

const PLACES = 2 ** 24;

function summary(values, weights) {
  // Each place rides in the low bits of its value, since a sort with no comparator is far faster.
  const keys = new Float64Array(values.length);
  for (let at = 0; at < keys.length; at++) keys[at] = Math.round(values[at] * PLACES) * PLACES + at;
  let [value, below, low, high] = [0, 0, null, null];
  for (const key of keys.sort()) {
    const at = key & (PLACES - 1);
    value += weights[at] * values[at];
    below += weights[at];
    if (below >= 0.25) low ??= values[at];
    if (below >= 0.75) high ??= values[at];
  }
  return { value, low, high };
}

function meanCurves() {
  const series = leading().filter((policy) => scoredCases(policy).length);
  const rows = series.flatMap((policy) => {
    const weights = weightsOf(scoredCases(policy));
    return resampled(scoredCases(policy)).map((values, step) => ({
      x: step / STEPS,
      ...summary(values, weights),
      series: policy.name,
      tip: `${policy.name}\n${counted(values.length, "rollout")}`,
      where: { ...policy.where, ...withCurve() },
    }));
  });
  if (!rows.length) return { empty: "No rollout has a curve." };
  return { name: "meanCurves", datasets: { rows }, series, subtitle: "By the judge.", height: HEIGHT };
}

function profile(outcome, names) {
  const series = leading()
    .map((policy) => ({ policy, cases: scoredCases(policy).filter((one) => one.success === (outcome === "success")) }))
    .map((one) => ({ ...one, name: `${one.policy.name} (n = ${one.cases.length})`, color: one.policy.color }));
  const shown = series.filter((one) => one.cases.length);
  const rows = shown.flatMap(({ policy, cases, name }) =>
    metricsNamed(...names).map((metric) => {
      const value = meanOver(cases, (one) => valueOf(one, metric.name));
      // SQS and FNS exist only where the judge agrees with the outcome.
      const behind = cases.filter((one) => valueOf(one, metric.name) != null).length;
      return {
        value,
        column: `${metric.name} ${metric.arrow}`,
        series: name,
        few: behind < FEW,
        text: value == null ? "" : fixed(100 * value, 0) + (behind < cases.length ? "*" : ""),
        tip: `${name}\n${metric.label}: ${percent(value)}, from ${behind} of them\n${metric.meaning}`,
        where: { ...policy.where, ...withCurve(), outcome },
      };
    }),
  );
  if (!rows.length) return { empty: `No rollout counts as a ${outcome}.` };
  return { name: "profile", datasets: { rows }, series, subtitle: "The judge’s figures. * rests only on the rollouts that the judge calls rightly.", height: HEIGHT };
}

export function showProgress() {
  watch(["scope", "charted"], () => {
    drawChart($("#milestones .chart"), milestones);
    drawChart($("#mean-curves .chart"), meanCurves);
    if ($("#success-profile")) drawChart($("#success-profile .chart"), () => profile("success", ["SQS", "PPL", "CRA"]));
    if ($("#failure-profile")) drawChart($("#failure-profile .chart"), () => profile("failure", ["FNS", "MP"]));
  });
}
