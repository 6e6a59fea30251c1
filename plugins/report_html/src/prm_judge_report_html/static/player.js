// @ts-check
// The explorer's player: one or two rollouts on one clock, whose moment the address holds.
import { Clock } from "report/clock.js";
import { $, fill } from "report/dom.js";
import { Lane } from "report/lane.js";
import { record, update } from "report/state.js";

const NEARBY = 0.005;
// Browsers limit how often a page may change its address.
const REST_MS = 200;

class Player {
  clock = new Clock($("#transport"));
  lanes = [new Lane(this, false), new Lane(this, true)];
  keys = {
    ...this.clock.keys,
    arrowleft: () => this.#stepSample(-1),
    arrowright: () => this.#stepSample(1),
    e: () => this.#nextEvent(),
  };
  /** @type {{time: number, point: number | null} | null} Where it was asked to open, until the reader moves it. */
  #opening = null;
  #resting = 0;

  constructor() {
    const { clock, lanes } = this;
    fill($("#lanes"), ...lanes.map((lane) => lane.node));
    clock.onTime = () => {
      for (const lane of lanes) lane.read(clock.time);
    };
    clock.onSpeed = () => update({ speed: clock.speed });
    // Writing to the address can cancel a Back that is under way, so playback itself writes nothing.
    clock.onMove = () => {
      this.#opening = null;
      clearTimeout(this.#resting);
      this.#resting = setTimeout(() => record(this.moment), REST_MS);
    };
    addEventListener("popstate", () => this.#stop());
  }

  /** The open case and time, as the address holds them. */
  get moment() {
    return { case: this.lanes[0].case?.key, t: this.clock.time.toFixed(3), point: null, view: "explorer" };
  }

  /** @param {string | null} key */
  compare(key) {
    update({ ...this.moment, vs: key });
  }

  /** Without a word to the address, which now belongs to something else. */
  #stop() {
    clearTimeout(this.#resting);
    this.clock.isPlaying = false;
    this.measure();
  }

  /**
   * Open at a `time`, or at a sample's `point`, whose time may have to wait for the video.
   * With neither, go on as before: these are the same cases, with newer data.
   * @param {import("report/data.js").Case[]} cases
   * @param {{time?: number, point?: number | null}} [opening]
   */
  show(cases, opening) {
    $("#player").hidden = !cases.length;
    $("#lanes").classList.toggle("two", cases.length > 1);
    for (const [place, lane] of this.lanes.entries()) lane.show(cases[place]);
    this.clock.cameras = this.lanes.flatMap((lane) => lane.cameras);
    $("#player").classList.toggle("still", !this.clock.cameras.length && !cases.some((one) => one.curve));
    if (!opening) return this.measure();
    this.#opening = { time: 0, point: null, ...opening };
    this.#stop();
  }

  measure() {
    const { clock, lanes } = this;
    const duration = Math.max(...lanes.map((lane) => lane.measure())) || 1;
    const { time, point } = this.#opening ?? { time: clock.time, point: null };
    clock.measure(duration, lanes[0].timeline?.times[point ?? -1] ?? time);
    for (const lane of lanes) lane.draw();
  }

  /** @param {number} direction */
  #stepSample(direction) {
    const { clock } = this;
    /** @type {number[]} */
    const times = [...(this.lanes[0].timeline?.times ?? [])];
    const next = times.find((time) => time > clock.time + NEARBY) ?? clock.duration;
    const previous = times.findLast((time) => time < clock.time - NEARBY) ?? 0;
    clock.rest(direction > 0 ? next : previous);
  }

  #nextEvent() {
    const times = this.lanes.flatMap((lane) => lane.eventTimes).sort((a, b) => a - b);
    if (times.length) this.clock.rest(times.find((time) => time > this.clock.time + NEARBY) ?? times[0]);
  }
}

export const player = new Player();
