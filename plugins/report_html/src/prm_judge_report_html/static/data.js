// The run, read from the page: its metrics, policies, tasks and cases.
import { $ } from "report/dom.js";
import { groupBy, sorted } from "report/values.js";

export const run = JSON.parse($("#run-data").textContent);
const HOLE = -(2 ** 31);

async function inflate(text) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Reverses `pack` in _packing.py. Gives a function from a series' number to its values. */
async function unpack({ blocks, ends, stepsPerUnit }) {
  const values = new Float64Array(ends.at(-1) ?? 0);
  let filled = 0;
  for (const bytes of await Promise.all(blocks.map(inflate))) {
    const n = bytes.length / 4;
    for (let i = 0, steps = 0; i < n; i++) {
      const change = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
      steps = (steps + change) | 0;
      values[filled++] = steps === HOLE ? NaN : steps / stepsPerUnit;
    }
  }
  return (number) => (number == null ? null : values.subarray(ends[number - 1] ?? 0, ends[number]));
}

const [curveAt, clockAt, framesAt, mapAt] = await Promise.all([run.curves, run.clocks, run.frames, run.maps].map(unpack));

export const metrics = run.metrics.map((metric, place) => ({ ...metric, place }));
const metricsByName = new Map(metrics.map((metric) => [metric.name, metric]));
export const metricNamed = (name) => metricsByName.get(name);
export const metricsNamed = (...names) => names.map(metricNamed).filter(Boolean);

/** Success, credit and the like, the deciding one first. Ranks are kept under `rankedAs`. */
export const measures = run.measures.map((one) => ({ ...one, isMeasure: true, headline: true, rankedAs: one.name === "success" ? "SR" : one.name }));
export const measureNamed = (name) => measures.find((measure) => measure.name === name);

/** The kinds of failure describe the judge's curve, and not what the robot did. */
export const OUTCOMES = new Map([
  ["success", { name: "Succeeded", color: "#5fb48c", ink: "#10281c" }],
  ["assisted", { name: "Done only with help", color: "#56b4e9", ink: "#0b2433" }],
  ["lost_goal", { name: "Curve left the goal", color: "#7d55b8", ink: "#ffffff" }],
  ["regressed", { name: "Curve fell back", color: "#c9442f", ink: "#ffffff" }],
  ["stalled", { name: "Curve stalled", color: "#eab040", ink: "#2e2105" }],
  ["never_started", { name: "Curve never rose", color: "#69727e", ink: "#ffffff" }],
  ["looked_done", { name: "Curve only looked done", color: "#d98bb3", ink: "#2e0f1f" }],
  ["failure", { name: "Failed", color: "#a3503f", ink: "#ffffff" }],
  ["undecided", { name: "No outcome", color: "#c3c8cf", ink: "#1b1f24" }],
  ["error", { name: "Not judged", color: "#c3c8cf", ink: "#1b1f24" }],
]);

const distinct = (key) => new Set(run.leaderboard.map((row) => row[key]));
export const benchmarks = [...distinct("benchmark")];
const models = [...distinct("model")];
const policyKey = (row) => JSON.stringify([row.benchmark, row.model]);

function policyName({ benchmark, model }) {
  if (benchmarks.length === 1) return model;
  return models.length === 1 ? benchmark : `${model} · ${benchmark}`;
}

/** The leaderboard's rows. `where` is the explorer's filter for a row's cases. */
export const policies = run.leaderboard.map((row, place) => ({
  ...row,
  name: policyName(row),
  color: run.palette[place % run.palette.length],
  where: { benchmark: row.benchmark, policy: row.model },
}));
const policiesByKey = new Map(policies.map((policy) => [policyKey(policy), policy]));

export const groups = run.groups.map((row) => {
  const policy = policiesByKey.get(policyKey(row));
  const taskName = benchmarks.length > 1 ? `${row.task} · ${row.benchmark}` : row.task;
  return { ...row, policy, taskName, where: { ...policy.where, task: row.task } };
});

export const stageName = (stage) => (stage === "none" ? "Reached no stage" : `Ended at ${stage}`);

/** How a rollout ended, by its stage where it has one. `where` picks its like in the explorer. */
export function endingOf({ outcome, success, marks }, byStage = true) {
  const order = [...OUTCOMES.keys()].indexOf(outcome);
  if (!byStage || success !== false || marks.isAssisted || marks.stage == null) return { ...OUTCOMES.get(outcome), order, where: { outcome } };
  const credit = marks.credit ?? 0;
  const color = `hsl(${8 + 48 * credit} ${58 + 30 * credit}% ${30 + 50 * credit}%)`;
  return { name: stageName(marks.stage), color, ink: credit < 0.4 ? "#ffffff" : "#2e2105", order: 1.9 - 0.8 * credit, where: { outcome: "unassisted", stage: marks.stage } };
}

function readCase(number) {
  const column = (name) => run.cases[name][number];
  const [id, success, error, first] = ["id", "success", "error", "curve"].map(column);
  const group = groups[column("group")];
  const curve = curveAt(first);
  const marks = column("marks") ?? {};
  const failure = marks.isAssisted ? "assisted" : OUTCOMES.has(column("kind")) ? column("kind") : "failure";
  const map = run.cases.evidence?.[number];
  const parts = [group.benchmark, group.model, group.task, id];
  return {
    id,
    group,
    success,
    error,
    curve,
    marks,
    key: parts.map((part) => part.replaceAll("%", "%25").replaceAll("/", "%2F")).join("/"),
    instruction: run.texts[column("instruction")],
    outcome: success != null ? (success ? "success" : failure) : error != null ? "error" : "undecided",
    trial: column("trial"),
    label: column("label"),
    isCorrected: column("corrected"),
    call: column("call"),
    views: column("views"),
    values: column("values"),
    raw: curve && curveAt(first + 1),
    extras: column("extras").map((name, place) => [run.texts[name], curveAt(first + 2 + place)]),
    clock: clockAt(column("clock")),
    frames: framesAt(column("frames")),
    evidence: map && { cells: mapAt(map[0]), width: map[1] },
    reasons: column("reasons")?.map((text) => run.texts[text]),
    gaps: (column("gaps") ?? []).map(([frame, time, text]) => ({ frame, time, reason: run.texts[text] })),
    events: column("events").map(([kind, start, point, end]) => ({
      kind,
      start,
      point,
      end,
      change: curve[end] - curve[start],
    })),
  };
}

export const cases = (run.cases.id ?? []).map((_, number) => readCase(number));
const casesByKey = new Map(cases.map((one) => [one.key, one]));
export const caseWithKey = (key) => casesByKey.get(key);
export const valueOf = (one, name) => one.values[metricNamed(name)?.place] ?? null;

const scored = groupBy(cases.filter((one) => one.curve), (one) => one.group.policy);
export const scoredCases = (policy) => scored.get(policy) ?? [];

/** Other policies' rollouts from the same start: the same trial, or else the same case id. */
export const rivalsOf = (one) =>
  cases.filter(
    ({ group, trial, id }) =>
      group !== one.group &&
      group.task === one.group.task &&
      group.benchmark === one.group.benchmark &&
      (one.trial == null ? id === one.id : trial === one.trial),
  );

/** The sample that best shows a failure: its largest drop, or else where it got stuck. */
function failurePoint(one) {
  if (one?.success !== false || !one.curve) return null;
  if (one.outcome === "looked_done") return one.curve.length - 1;
  const ofKind = (kind) => one.events.filter((event) => event.kind === kind);
  const [drop] = sorted(ofKind("drop"), (event) => event.change);
  const stall = ofKind("stall").at(-1);
  const fell = one.outcome === "regressed" || one.outcome === "lost_goal";
  const peak = one.curve.indexOf(one.curve.reduce((a, b) => Math.max(a, b)));
  return (fell ? drop : stall)?.point ?? peak;
}

/** Where to open a failure: as it reaches its last stage, or else where its curve shows it best. */
export function failureMoment(one) {
  const last = one?.success === false && one.marks.moments?.at(-1);
  return last ? { t: last[1], point: null } : { t: null, point: failurePoint(one) };
}

/** Named lists of cases, which the address can refer to. `members` has any moment to open each at. */
export const sets = new Map();

export function addSet(name, label, members, { isWarning = false, moments } = {}) {
  let unique = name;
  for (let number = 2; sets.has(unique); number++) unique = `${name}-${number}`;
  sets.set(unique, { label, isWarning, members: new Map(members.map((one, place) => [one, moments?.[place]])) });
  return unique;
}
