// The report's data: first as Python writes it (`Run`), then as data.js hands it on.
// tests/report/test_shape.py holds Python to `Run`. For an importer, this file stands in for data.js.
import type { Source } from "./camera.js";

export type { Source };

export interface Run {
  config: { success_source: string; success_threshold: number; task_weighting: string };
  /** Of a served page: the pages beside it, and the run's version. Both are empty on disk. */
  reviewPages: string[];
  version: string;
  chartProblem: string | null;
  /** Vega-Lite's specifications and configurations, by name. */
  drawing: { charts: Record<string, Record<string, unknown>>; themes: Record<string, Record<string, unknown>> };
  palette: string[];
  shades: string[];
  mostCharted: number;
  metrics: Described[];
  measures: Described[];
  deciding: [benchmark: string, measure: string][];
  leaderboard: Aggregate[];
  medians: Aggregate[];
  groups: (Aggregate & { task: string })[];
  warnings: Warning[];
  tables: Table[];
  strips: Strip[];
  alike: Alike[];
  cases: Columns;
  texts: string[];
  curves: Packed;
  clocks: Packed;
  frames: Packed;
  maps: Packed;
}

export interface Described {
  name: string;
  label: string;
  meaning: string;
  better: "higher" | "lower";
  arrow: string;
  unit: string;
  headline: boolean;
}

/** A policy's figures, over all tasks or on one. */
export interface Aggregate {
  benchmark: string;
  model: string;
  num_cases: number;
  num_errors: number;
  rank_range?: Record<string, [best: number, worst: number]>;
  letters?: Record<string, string>;
  /** By the place of the metric. */
  figures: [value: number | null, count: number, low?: number | null, high?: number | null][];
  /** By the name of the measure. */
  outcomes: Record<string, OutcomeFigure | undefined>;
}

export interface OutcomeFigure {
  value: number | null;
  ci_low: number | null;
  ci_high: number | null;
  source: "labels" | "corrected" | "judge";
  rollouts: number;
  labelled: number;
  known: number;
  successes: number | null;
  median: number | null;
}

/** Here and below, a case is given by its place in `cases`. */
export interface Warning {
  code: string;
  message: string;
  cases: number[];
  /** Whether the verdict already says it. */
  isSaid: boolean;
}

export interface Table {
  name: string;
  title: string;
  description: string;
  section: string;
  columns: { key: string; label: string; unit: string }[];
  rows: unknown[][];
  /** For each row. */
  cases: (number | null)[][];
  moments: ((number | null)[] | null)[];
  views: View[] | null;
}

export interface View {
  name: string;
  /** `place` is that of the table's row. The other keys are the chart's own. */
  rows: { place: number; policy: number; series: string; tip: string; [key: string]: unknown }[];
  note: string;
  height: number;
  values: Record<string, unknown>;
  series: { name: string; color: string }[];
  benchmark: string | null;
  part: string;
  isByPolicy: boolean;
}

/** A second of an episode, or a sample of its curve. */
export interface Moment {
  t?: number | null;
  point?: number | null;
}

export type Picture = [moment: Moment, dataUrl: string];

export interface Strip {
  case: number;
  by: "reason" | "stage" | "outcome";
  count: number;
  of: number;
  unlabelled: number;
  of_labelled: boolean;
  pictures: Picture[];
}

export interface Alike {
  cases: number[];
  shown: number | null;
  pictures?: Picture[];
}

export interface Marks {
  stage?: string;
  stagesReached?: number;
  credit?: number;
  moments?: [stage: string, time: number][];
  areMomentsJudged?: true;
  time?: number;
  reason?: string;
  isGroupReason?: true;
  interventions?: number;
  isAssisted?: true;
}

/** One case. A number that stands for a text, curve, clock, frames or map is a place in that pool of `Run`. */
export interface StoredCase {
  id: string;
  group: number;
  instruction: number;
  trial: string | number | null;
  label: string | null;
  corrected: boolean | null;
  success: boolean | null;
  call: boolean | null;
  marks: Marks | null;
  error: string | null;
  kind: string | null;
  events: [kind: string, start: number, point: number, end: number][];
  /** The processed curve. The raw one and the `extras`, which are named here, follow it. */
  curve: number | null;
  extras: number[];
  clock: number | null;
  frames: number | null;
  reasons: number[] | null;
  gaps: [frame: number, time: number | null, reason: number][] | null;
  evidence?: [map: number, width: number] | null;
  views: Record<string, Source>;
  /** By the place of the metric. */
  values: (number | null)[];
}

export type Columns = { [Name in keyof StoredCase]: Exclude<StoredCase[Name], undefined>[] };

export interface Packed {
  blocks: string[];
  ends: number[];
  stepsPerUnit: number;
}

// What data.js makes of it.

/** Values for the page's address, such as the explorer's filters. */
export type Where = Record<string, string | number | null | undefined>;

export type Metric = Described & { place: number; isMeasure?: false };
/** Success, credit and the like. Its ranks are kept under `rankedAs`. */
export type Measure = Described & { isMeasure: true; rankedAs: string };
export type Policy = Aggregate & { name: string; color: string; where: { benchmark: string; policy: string } };
export type Group = Run["groups"][number] & {
  policy: Policy;
  taskName: string;
  where: Policy["where"] & { task: string };
};

export interface Case
  extends Pick<StoredCase, "id" | "trial" | "label" | "success" | "call" | "error" | "views" | "values"> {
  key: string;
  group: Group;
  instruction: string;
  /** A key of `OUTCOMES`. */
  outcome: string;
  isCorrected: boolean | null;
  marks: Marks;
  curve: Float64Array | null;
  raw: Float64Array | null;
  extras: [name: string, curve: Float64Array][];
  clock: Float64Array | null;
  frames: Float64Array | null;
  evidence: { cells: Float64Array; width: number } | null;
  reasons: string[] | undefined;
  gaps: { frame: number; time: number | null; reason: string }[];
  events: { kind: string; start: number; point: number; end: number; change: number }[];
}

export interface Look {
  name: string;
  color: string;
  ink: string;
}

/** `members` has any moment to open each at. */
export interface CaseSet {
  label: string;
  isWarning: boolean;
  members: Map<Case, number | null | undefined>;
}

// These are replaced whenever a served run changes, so keep nothing that is derived from them.
export let run: Run;
export let metrics: Metric[];
/** The deciding one first. */
export let measures: Measure[];
export let benchmarks: string[];
/** The leaderboard's rows. `where` is the explorer's filter for a row's cases. */
export let policies: Policy[];
export let groups: Group[];
export let cases: Case[];
/** Named lists of cases, which the address can refer to. */
export const sets: Map<string, CaseSet>;

/** Unpacks a page's data. The function that it gives puts them in place, all at once. */
export function unpackRun(page: Document): Promise<() => void>;

/** The kinds of failure describe the judge's curve, and not what the robot did. */
export const OUTCOMES: Map<string, Look>;
export function metricNamed(name: string | undefined): Metric | undefined;
export function metricsNamed(...names: string[]): Metric[];
export function measureNamed(name: string | undefined): Measure | undefined;
export function stageName(stage: string): string;
/** How a rollout ended, by its stage where it has one. `where` picks its like in the explorer. */
export function endingOf(one: Case, byStage?: boolean): Look & { order: number; where: Where };
export function caseWithKey(key: string | null | undefined): Case | undefined;
// biome-ignore lint/suspicious/noShadowRestrictedNames: no script calls the global one
export function valueOf(one: Case, metric: string): number | null;
export function scoredCases(policy: Policy): Case[];
/** Other policies' rollouts from the same start: the same trial, or else the same case id. */
export function rivalsOf(one: Case): Case[];
/** Where to open a failure: as it reaches its last stage, or else where its curve shows it best. */
export function failureMoment(one: Case | undefined): Moment;
/** Gives the name that the set got, which is `name` unless that was taken. */
export function addSet(
  name: string,
  label: string,
  members: Case[],
  options?: { isWarning?: boolean; moments?: (number | null)[] },
): string;
