// One rollout in the player: its cameras, curve, live readout, events and metrics.
import { Camera } from "report/camera.js";
import { drawChart } from "report/chart.js";
import { correction } from "report/correction.js";
import { OUTCOMES, endingOf, metrics, rivalsOf, run, sets } from "report/data.js";
import { $, button, element, facts, fill, select, span } from "report/dom.js";
import { EvidenceMap } from "report/evidence.js";
import { explanation } from "report/figures.js";
import { Timeline, trendOf } from "report/timeline.js";
import { counted, format, percent, seconds } from "report/values.js";

const MILESTONES = [0.25, 0.5, 0.75, 1];
const EXTRA_COLORS = ["#8a6fd1", "#22a5b5", "#cc79a7", "#a5653f", "#8c8c3a"];
const LISTED_GAPS = 5;

export function outcomeChip(one) {
  const { name, color, ink } = endingOf(one);
  return Object.assign(span("chip", name), { style: `background: ${color}; color: ${ink}` });
}

function markFacts({ marks: { stage, credit, time, reason, isGroupReason, interventions }, label }) {
  const whose = label ? "" : ", by the judge";
  const pairs = [
    [`Furthest stage${whose}`, stage],
    [`Credit${whose}`, credit == null ? null : percent(credit)],
    [`Time to success${whose}`, time == null ? null : seconds(time)],
    ["Interventions", interventions],
    [isGroupReason ? "Reason, given to its group" : "Reason", reason],
  ];
  return facts(pairs.filter(([, value]) => value != null));
}

export class Lane {
  cameras = [];
  /** @type {import("report/data.js").Case | undefined} */
  case;

  constructor(player, isSecond) {
    Object.assign(this, { player, isSecond, clock: player.clock });
    const part = (tag, className) => (this[className] = element(tag, { className }));
    this.analysis = element(
      "div",
      { className: "analysis" },
      part("div", "readout"),
      part("div", "chart"),
      part("p", "reason"),
    );
    const stage = element("div", { className: "stage" }, part("div", "views"), this.analysis);
    this.node = element("article", { className: "lane" }, part("header", "title"), part("div", "track"), part("div", "evidence"), stage, part("dl", "marks"), part("div", "about"));
    this.marks.classList.add("facts");
    this.chart.onpointerdown = (event) => {
      if (!event.target.closest(".canvas")) return;
      this.chart.setPointerCapture(event.pointerId);
      this.scrub(event);
    };
    this.chart.onpointermove = (event) => this.chart.hasPointerCapture(event.pointerId) && this.scrub(event);
  }

  show(one) {
    this.node.hidden = !one;
    if (one === this.case) return;
    const footage = (of) => JSON.stringify([of?.key, of?.views]);
    if (footage(one) !== footage(this.case)) this.showCameras(one?.views ?? {});
    this.case = one;
    this.timeline = this.drawnFor = null;
    const main = this.cameras[Object.keys(one?.views ?? {}).indexOf("video")];
    const isMapWanted = this.map?.camera !== main || this.map?.isWanted;
    this.map?.canvas.remove();
    this.map = one?.evidence && main ? new EvidenceMap(one.evidence, main, this.clock, isMapWanted) : null;
    fill(this.evidence, this.map?.controls);
    if (!one) return;
    this.analysis.hidden = !one.curve;
    this.chart.dataset.title = one.id;
    fill(this.marks, markFacts(one));
    const { benchmark, model, task } = one.group;
    fill(
      this.title,
      element("h3", {}, one.id),
      outcomeChip(one),
      endingOf(one).where.stage && one.outcome !== "failure" && span("chip", OUTCOMES.get(one.outcome).name.toLowerCase()),
      one.label && span("chip", `label: ${one.label}`),
      one.call != null && (!one.label || one.call !== one.success) && span("chip", `judge: ${one.call ? "success" : "failure"}`),
      correction(one),
      this.isSecond
        ? button("×", () => this.player.compare(null), { className: "close", "aria-label": "Close the second rollout" })
        : this.rivalMenu(),
      element("p", {}, span("instruction", one.instruction), " ", span("muted", [model, task, benchmark, ...(one.trial == null ? [] : [`trial ${one.trial}`])].join(" · "))),
      one.marks.isAssisted && element("p", { className: "caution" }, "It got there only with an intervention, so it counts as a failure."),
    );
  }

  showCameras(views) {
    for (const camera of this.cameras) camera.close();
    const handlers = { onLoad: () => this.player.measure(), onSeek: (time) => this.clock.seek(time) };
    this.cameras = Object.entries(views).map(([name, source]) => {
      const camera = new Camera(source, handlers);
      camera.node.append(span("caption", name.replace(/_?video$/, "").replaceAll("_", " ") || "main"));
      return camera;
    });
    fill(this.views, this.cameras.map((camera) => camera.node));
  }

  get eventTimes() {
    const events = this.timeline ? this.case.events.map((event) => this.timeline.times[event.point]) : [];
    return [...events, ...this.moments.map(([, time]) => time)];
  }

  /** The stages, labelled or else the judge's, as pairs of a name and a time. */
  get moments() {
    return this.case?.marks.moments ?? [];
  }

  showTrack() {
    const whose = this.case.marks.areMomentsJudged ? ", by the judge" : "";
    const mark = ([stage, time]) => {
      const node = button([stage, " ", span("muted", seconds(time) + whose)], () => this.clock.seek(time), { title: `Reached ${stage}${whose}` });
      node.style.setProperty("--at", time / this.clock.duration);
      return node;
    };
    fill(this.track, this.moments.map(mark));
  }

  rivalMenu() {
    const rivals = rivalsOf(this.case).map((one) => [one.key, `${one.group.model}: ${endingOf(one).name}`]);
    const menu = select("Compare with another policy", [["", "Same trial, other policy…"], ...rivals], "", (key) => {
      menu.value = "";
      this.player.compare(key);
    });
    return rivals.length > 0 && menu;
  }

  /** Place the curve on the clock, which a video's length may have changed. Gives the length. */
  measure() {
    const [main] = this.cameras.filter((camera) => camera.duration);
    const fps = this.cameras.find((camera) => camera.fps)?.fps;
    this.timeline = this.case?.curve ? new Timeline(this.case, main?.duration ?? 0, fps) : null;
    return Math.max(this.timeline?.duration ?? main?.duration ?? 0, ...this.moments.map(([, time]) => time));
  }

  draw() {
    const drawnFor = `${this.clock.duration} ${this.timeline?.times.at(-1)} ${this.cameras.some((camera) => camera.loaded)}`;
    if (!this.case || drawnFor === this.drawnFor) return;
    this.drawnFor = drawnFor;
    this.showTrack();
    if (!this.timeline) return fill(this.about, element("p", { className: "problem" }, this.case.error));
    this.plot = drawChart(this.chart, () => this.content());
    this.plot.onDrawn = () => this.read(this.clock.time);
    const pairs = metrics.map((metric) => [
      `${metric.name} ${metric.arrow}`,
      format(this.case.values[metric.place], metric.unit),
      explanation(metric),
    ]);
    fill(
      this.about,
      element("div", { className: "events" }, this.eventButtons()),
      element("dl", { className: "facts tiles" }, facts(pairs)),
      element("p", { className: "muted sampling" }, this.sampling()),
      this.cautions().map((text) => element("p", { className: "caution" }, text)),
    );
  }

  content() {
    if (!this.timeline) return { empty: "No curve." };
    const { times, gaps } = this.timeline;
    const { curve, raw, extras, events } = this.case;
    const lines = [
      { name: "raw", values: raw, color: "#8a929c", style: "raw", width: 1.5 },
      ...extras.map(([name, values], place) => ({ name, values, color: EXTRA_COLORS[place % EXTRA_COLORS.length], style: "extra", width: 1.2 })),
      { name: "processed", values: curve, color: "#2f74c0", style: "main", width: 1.8 },
    ];
    const points = (values, more) =>
      Array.from(values, (value, at) => ({ t: times[at], value: Number.isNaN(value) ? null : value, ...more(at) }));
    const datasets = {
      rows: lines.flatMap(({ name, values, style, width }) => points(values, () => ({ series: name, style, width }))),
      steps: points(curve.subarray(0, -1), (at) => ({ end: times[at + 1], next: curve[at + 1], trend: trendOf(curve[at + 1] - curve[at]) })),
      events: events.map(({ kind, start, end }) => ({ kind, text: kind, t: times[start], end: times[end] })),
      stages: this.moments.map(([stage, t]) => ({ text: this.case.marks.areMomentsJudged ? `${stage} (judge)` : stage, t })),
      gaps: gaps.filter((gap) => gap.time != null).map((gap) => ({ t: gap.time, tip: `No score: ${gap.reason}` })),
    };
    const hasThreshold = run.config.success_source !== "judge";
    const parameters = () => ({
      duration: this.clock.duration,
      threshold: hasThreshold ? run.config.success_threshold : -1,
      playhead: this.clock.time,
      level: this.timeline.valueAt(this.clock.time),
    });
    const threshold = hasThreshold ? [{ name: "threshold", color: "#8a929c" }] : [];
    return { name: "playback", subtitle: "Progress, by the judge.", datasets, series: [lines.at(-1), ...lines.slice(0, -1), ...threshold], height: 220, parameters };
  }

  eventButtons() {
    return this.case.events.map(({ kind, point, change }) => {
      const time = this.timeline.times[point];
      const size = kind === "stall" ? "" : ` (${format(change, "points")})`;
      return button(`${kind} at ${seconds(time)}${size}`, () => this.clock.seek(time), { className: `chip ${kind}` });
    });
  }

  /** A drop that is briefer than the spacing of the samples may leave no trace in the curve. */
  sampling() {
    const { times, isTimed } = this.timeline;
    const { frames, clock } = this.case;
    const samples = counted(times.length, "sample");
    if (times.length < 2) return `${samples}.`;
    const usual = (values) => values.subarray(1).map((value, at) => value - values[at]).sort()[Math.floor((values.length - 1) / 2)];
    const inFrames = frames ? counted(Math.round(usual(frames)), "frame") : "";
    if (!isTimed) {
      const placed = this.cameras.some((camera) => camera.loaded) ? "spread over the video" : "drawn a second apart";
      return `${samples}${inFrames && `, ${inFrames} apart,`} with no timestamps, so they are ${placed}.`;
    }
    const rate = clock ? "" : ` Shown at ${format(this.timeline.fps)} frames a second.`;
    return `${samples}, ${seconds(usual(times))} apart${inFrames && ` (${inFrames})`}. Anything briefer may be missed.${rate}`;
  }

  cautions() {
    const { gaps } = this.timeline;
    const warnings = [...sets.values()].filter((set) => set.isWarning && set.members.has(this.case));
    const place = (gap) => (gap.time == null ? `frame ${gap.frame}` : seconds(gap.time));
    const [length, last] = [this.cameras.find((camera) => camera.duration)?.duration, this.timeline.times.at(-1)];
    const runsOver = this.case.clock && length && last > 1.05 * length + 0.5;
    return [
      ...(runsOver ? [`The timestamps reach ${seconds(last)}, past the video's end at ${seconds(length)}. Are they in seconds from its start?`] : []),
      ...gaps.slice(0, LISTED_GAPS).map((gap) => `No score at ${place(gap)}: ${gap.reason}`),
      ...(gaps.length > LISTED_GAPS ? [`${counted(gaps.length - LISTED_GAPS, "more sample")} got no score.`] : []),
      ...warnings.map((set) => set.label),
    ];
  }

  scrub(event) {
    const view = this.plot?.view;
    if (!view) return;
    const left = $("svg", this.chart).getBoundingClientRect().left + view.padding().left + view.origin()[0];
    this.clock.seek(view.scale("x").invert(event.clientX - left));
  }

  /** Show the values at `time`. */
  read(time) {
    const { timeline } = this;
    this.track.style.setProperty("--now", time / this.clock.duration);
    this.map?.show(time);
    if (!timeline) return;
    const [value, sample, trend] = [timeline.valueAt(time), timeline.sampleAt(time), timeline.trendAt(time)];
    const pairs = [
      ["Progress", percent(value)],
      ["Best so far", percent(timeline.bestAt(time))],
      ["Trend", span(trend.toLowerCase(), trend)],
      ["Sample", `${sample + 1}/${timeline.times.length}`],
    ];
    const chips = MILESTONES.map((level) => span(value >= level - 1e-6 ? "chip reached" : "chip", `${100 * level}%`));
    fill(this.readout, element("dl", { className: "facts" }, facts(pairs)), span("milestones", chips));
    const reason = this.case.reasons?.[sample];
    this.reason.hidden = !this.case.reasons;
    fill(this.reason, reason && [span("muted", "The judge: "), reason]);
    this.plot?.view?.signal("playhead", time).signal("level", value).runAsync();
  }
}
