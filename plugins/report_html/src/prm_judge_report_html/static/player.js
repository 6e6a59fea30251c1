// The clock that every camera and curve of one or two rollouts follows.
import { $, fill, select } from "report/dom.js";
import { Lane } from "report/lane.js";
import { record, state, update, watch } from "report/state.js";
import { clamp, seconds } from "report/values.js";

const SPEEDS = [0.25, 0.5, 1, 1.5, 2, 4];
const NEARBY = 0.005;
// Browsers limit how often a page may change its address.
const [REST_MS, PLAYING_MS] = [200, 500];

class Player {
  time = 0;
  duration = 1;
  isPlaying = false;
  lanes = [new Lane(this, false), new Lane(this, true)];

  constructor() {
    fill($("#lanes"), this.lanes.map((lane) => lane.node));
    $("#play").onclick = () => this.toggle();
    $("#position").oninput = (event) => this.seek(event.target.valueAsNumber);
    // A hidden page gets no animation frames, so nothing would stop a video at its episode's end.
    document.addEventListener("visibilitychange", () => this.isPlaying && this.toggle());
    const menu = select("Speed", SPEEDS.map((speed) => [speed, `${speed}×`]), 1, (speed) => update({ speed }));
    fill($("#speed"), menu);
    watch(["speed"], () => (menu.value = this.speed = SPEEDS.find((speed) => speed === Number(state.speed)) ?? 1));
  }

  get cameras() {
    return this.lanes.flatMap((lane) => lane.cameras);
  }

  /** The open case and time, as the address holds them. */
  get moment() {
    return { case: this.lanes[0].case?.key, t: this.time.toFixed(3), point: null, view: "explorer" };
  }

  compare(key) {
    update({ ...this.moment, vs: key });
  }

  /** Open at a `time`, or at a sample's `point`, whose time may have to wait for the video. */
  show(cases, { time = 0, point = null }) {
    clearTimeout(this.resting);
    $("#player").hidden = !cases.length;
    $("#lanes").classList.toggle("two", cases.length > 1);
    this.lanes.forEach((lane, place) => {
      lane.node.hidden = !cases[place];
      lane.show(cases[place]);
    });
    $("#player").classList.toggle("still", !this.cameras.length && !cases.some((one) => one.curve));
    this.isPlaying = false;
    this.opening = { time, point };
    this.measure();
  }

  measure() {
    this.duration = Math.max(...this.lanes.map((lane) => lane.measure())) || 1;
    $("#position").max = this.duration;
    const { time, point } = this.opening ?? this;
    this.time = clamp(this.lanes[0].timeline?.times[point] ?? time, 0, this.duration);
    for (const lane of this.lanes) lane.draw();
    this.refresh();
  }

  refresh() {
    for (const camera of this.cameras) camera.follow(this.time, this.isPlaying ? this.speed : 0);
    for (const lane of this.lanes) lane.read(this.time);
    $("#position").value = this.time;
    $("#clock").value = `${this.time.toFixed(2)} / ${seconds(this.duration)}`;
    const label = this.isPlaying ? "Pause" : "Play";
    if ($("#play").textContent !== label) $("#play").textContent = label;
  }

  seek(time) {
    this.opening = null;
    this.time = clamp(time, 0, this.duration);
    this.refresh();
    clearTimeout(this.resting);
    this.resting = setTimeout(() => record(this.moment), REST_MS);
  }

  toggle() {
    this.isPlaying = !this.isPlaying;
    this.seek(this.isPlaying && this.time >= this.duration ? 0 : this.time);
    cancelAnimationFrame(this.frame);
    if (this.isPlaying) this.tick(performance.now());
  }

  /** A running video sets the pace, so that the curve waits while it buffers. */
  tick(before) {
    this.frame = requestAnimationFrame(() => {
      if (!this.isPlaying) return;
      const now = performance.now();
      const leader = this.cameras.find((camera) => camera.isRunning);
      if (!leader) this.time += ((now - before) / 1000) * this.speed;
      else if (!leader.video.seeking) this.time = leader.time;
      if (this.time >= this.duration) return this.toggle();
      if (Math.floor(now / PLAYING_MS) > Math.floor(before / PLAYING_MS)) record(this.moment);
      this.refresh();
      this.tick(now);
    });
  }

  rest(time) {
    this.isPlaying = false;
    this.seek(time);
  }

  stepSample(direction) {
    const times = this.lanes[0].timeline?.times ?? [];
    const [next, previous] = [times.find((t) => t > this.time + NEARBY), times.findLast((t) => t < this.time - NEARBY)];
    this.rest(direction > 0 ? (next ?? this.duration) : (previous ?? 0));
  }

  stepFrame(direction) {
    const fps = this.cameras.find((camera) => camera.fps)?.fps ?? 30;
    this.rest((Math.floor(this.time * fps + 0.1) + direction) / fps);
  }

  nextEvent() {
    const ofLane = ({ timeline, case: one, moments }) => [
      ...(timeline ? one.events.map((event) => timeline.times[event.point]) : []),
      ...moments.map(([, time]) => time),
    ];
    const times = this.lanes.flatMap(ofLane).sort((a, b) => a - b);
    if (times.length) this.rest(times.find((t) => t > this.time + NEARBY) ?? times[0]);
  }

  stepSpeed(direction) {
    update({ speed: SPEEDS[SPEEDS.indexOf(this.speed) + direction] ?? this.speed });
  }
}

export const player = new Player();
