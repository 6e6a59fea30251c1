// @ts-check
// The run, read from the page: its metrics, policies, tasks and cases. data.d.ts describes each export.
import { unpack } from "report/packing.js";

/** @import * as Data from "./data.js" */

/** @type {typeof Data.run} */
export let run;
/** @type {typeof Data.metrics} */
export let metrics;
/** @type {typeof Data.measures} */
export let measures;
/** @type {typeof Data.benchmarks} */
export let benchmarks;
/** @type {typeof Data.policies} */
export let policies;
/** @type {typeof Data.groups} */
export let groups;
/** @type {typeof Data.cases} */
export let cases;
/** @type {typeof Data.sets} */
export const sets = new Map();
/** @type {Map<string | null | undefined, Data.Case>} */
let casesByKey;
/** @type {Map<Data.Policy, Data.Case[]>} */
let scored;

const FAILED = { name: "Failed", color: "#a3503f", ink: "#ffffff" };

/** @type {typeof Data.OUTCOMES} */
export const OUTCOMES = new Map([
  ["success", { name: "Succeeded", color: "#5fb48c", ink: "#10281c" }],
  ["assisted", { name: "Done only with help", color: "#56b4e9", ink: "#0b2433" }],
  ["lost_goal", { name: "Curve left the goal", color: "#7d55b8", ink: "#ffffff" }],
  ["regressed", { name: "Curve fell back", color: "#c9442f", ink: "#ffffff" }],
  ["stalled", { name: "Curve stalled", color: "#eab040", ink: "#2e2105" }],
  ["never_started", { name: "Curve never rose", color: "#69727e", ink: "#ffffff" }],
  ["looked_done", { name: "Curve only looked done", color: "#d98bb3", ink: "#2e0f1f" }],
  ["failure", FAILED],
  ["undecided", { name: "No outcome", color: "#c3c8cf", ink: "#1b1f24" }],
  ["error", { name: "Not judged", color: "#c3c8cf", ink: "#1b1f24" }],
]);

/** @type {typeof Data.unpackRun} */
export async function unpackRun(page) {
  /** @type {Data.Run} */
  const given = JSON.parse(page.getElementById("run-data")?.textContent ?? "");
  const pools = await Promise.all([given.curves, given.clocks, given.frames, given.maps].map(unpack));
  return () => {
    run = given;
    readFigures();
    cases = run.cases.views.map((_, number) => readCase(number, pools));
    casesByKey = new Map(cases.map((one) => [one.key, one]));
    const withCurves = cases.filter((one) => one.curve);
    scored = Map.groupBy(withCurves, (one) => one.group.policy);
    sets.clear();
  };
}

function readFigures() {
  metrics = run.metrics.map((metric, place) => ({ ...metric, place }));
  measures = run.measures.map((one) => ({
    ...one,
    isMeasure: true,
    headline: true,
    rankedAs: one.name === "success" ? "SR" : one.name,
  }));
  benchmarks = [...new Set(run.leaderboard.map((row) => row.benchmark))];
  const isOneModel = new Set(run.leaderboard.map((row) => row.model)).size === 1;
  policies = run.leaderboard.map((row, place) => ({
    ...row,
    name: benchmarks.length === 1 ? row.model : isOneModel ? row.benchmark : `${row.model} · ${row.benchmark}`,
    color: run.palette[place % run.palette.length],
    where: { benchmark: row.benchmark, policy: row.model },
  }));
  /** @param {Data.Aggregate} row */
  const keyOf = (row) => JSON.stringify([row.benchmark, row.model]);
  const byKey = Object.fromEntries(policies.map((policy) => [keyOf(policy), policy]));
  groups = run.groups.map((row) => {
    const policy = byKey[keyOf(row)];
    const taskName = benchmarks.length > 1 ? `${row.task} · ${row.benchmark}` : row.task;
    return { ...row, policy, taskName, where: { ...policy.where, task: row.task } };
  });
}

/**
 * @param {number} number
 * @param {((place: number) => Float64Array)[]} pools
 * @returns {Data.Case}
 */
function readCase(number, [curveAt, clockAt, framesAt, mapAt]) {
  const cells = Object.entries(run.cases).map(([name, column]) => [name, column[number]]);
  /** @type {Data.StoredCase} */
  const stored = Object.fromEntries(cells);
  const { id, trial, label, success, call, error, views, values, kind, evidence, curve: first } = stored;
  const group = groups[stored.group];
  const curve = first == null ? null : curveAt(first);
  const marks = stored.marks ?? {};
  const failure = marks.isAssisted ? "assisted" : kind && OUTCOMES.has(kind) ? kind : "failure";
  const parts = [group.benchmark, group.model, group.task, id];
  return {
    ...{ id, trial, label, success, call, error, views, values, group, curve, marks },
    key: parts.map((part) => part.replaceAll("%", "%25").replaceAll("/", "%2F")).join("/"),
    instruction: run.texts[stored.instruction],
    outcome: success != null ? (success ? "success" : failure) : error != null ? "error" : "undecided",
    isCorrected: stored.corrected,
    raw: first == null ? null : curveAt(first + 1),
    extras: first == null ? [] : stored.extras.map((name, place) => [run.texts[name], curveAt(first + 2 + place)]),
    clock: stored.clock == null ? null : clockAt(stored.clock),
    frames: stored.frames == null ? null : framesAt(stored.frames),
    evidence: evidence ? { cells: mapAt(evidence[0]), width: evidence[1] } : null,
    reasons: stored.reasons?.map((text) => run.texts[text]),
    gaps: (stored.gaps ?? []).map(([frame, time, text]) => ({ frame, time, reason: run.texts[text] })),
    events: curve
      ? stored.events.map(([kind, start, point, end]) => ({
          kind,
          start,
          point,
          end,
          change: curve[end] - curve[start],
        }))
      : [],
  };
}

/** @type {typeof Data.metricNamed} */
export const metricNamed = (name) => metrics.find((metric) => metric.name === name);
/** @type {typeof Data.metricsNamed} */
export const metricsNamed = (...names) => names.flatMap((name) => metricNamed(name) ?? []);
/** @type {typeof Data.measureNamed} */
export const measureNamed = (name) => measures.find((measure) => measure.name === name);
/** @type {typeof Data.caseWithKey} */
export const caseWithKey = (key) => casesByKey.get(key);
/** @type {typeof Data.scoredCases} */
export const scoredCases = (policy) => scored.get(policy) ?? [];
/** @type {typeof Data.stageName} */
export const stageName = (stage) => (stage === "none" ? "Reached no stage" : `Ended at ${stage}`);

/** @type {typeof Data.valueOf} */
// biome-ignore lint/suspicious/noShadowRestrictedNames: no script calls the global one
export const valueOf = (one, name) => one.values[metricNamed(name)?.place ?? -1] ?? null;

/** @type {typeof Data.endingOf} */
export function endingOf({ outcome, success, marks }, byStage = true) {
  if (!byStage || success !== false || marks.isAssisted || marks.stage == null) {
    return { ...(OUTCOMES.get(outcome) ?? FAILED), order: [...OUTCOMES.keys()].indexOf(outcome), where: { outcome } };
  }
  const credit = marks.credit ?? 0;
  return {
    name: stageName(marks.stage),
    color: `hsl(${8 + 48 * credit} ${58 + 30 * credit}% ${30 + 50 * credit}%)`,
    ink: credit < 0.4 ? "#ffffff" : "#2e2105",
    order: 1.9 - 0.8 * credit,
    where: { outcome: "unassisted", stage: marks.stage },
  };
}

/** @type {typeof Data.rivalsOf} */
export const rivalsOf = (one) =>
  cases.filter(
    ({ group, trial, id }) =>
      group !== one.group &&
      group.task === one.group.task &&
      group.benchmark === one.group.benchmark &&
      (one.trial == null ? id === one.id : trial === one.trial),
  );

/**
 * The sample that best shows a failure: its largest drop, or else where it got stuck.
 * @param {Data.Case} one
 */
function failurePoint({ curve, outcome, events }) {
  if (!curve) return null;
  if (outcome === "looked_done") return curve.length - 1;
  const [drop] = events.filter((event) => event.kind === "drop").sort((a, b) => a.change - b.change);
  const stall = events.findLast((event) => event.kind === "stall");
  const fell = outcome === "regressed" || outcome === "lost_goal";
  return (fell ? drop : stall)?.point ?? curve.indexOf(curve.reduce((a, b) => Math.max(a, b)));
}

/** @type {typeof Data.failureMoment} */
export function failureMoment(one) {
  if (one?.success !== false) return { t: null, point: null };
  const last = one.marks.moments?.at(-1);
  return last ? { t: last[1], point: null } : { t: null, point: failurePoint(one) };
}

/** @type {typeof Data.addSet} */
export function addSet(name, label, members, { isWarning = false, moments } = {}) {
  let unique = name;
  for (let number = 2; sets.has(unique); number++) unique = `${name}-${number}`;
  sets.set(unique, { label, isWarning, members: new Map(members.map((one, place) => [one, moments?.[place]])) });
  return unique;
}

(await unpackRun(document))();
