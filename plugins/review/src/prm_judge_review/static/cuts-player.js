// @ts-check
// The shared player, counted in frames. It goes by each frame's own time, as the rate may vary.

import { Camera } from "../shared/camera.js";
import { Clock } from "../shared/clock.js";
import { byId } from "./elements.js";

/** @import { Video } from "./cuts.d.ts" */

const ROUNDING = 1e-5;

export class FramePlayer {
  clock = new Clock(byId("transport"), { speeds: [0.5, 1, 2, 4, 8, 16] });
  /** Each frame's second on the clock. */
  times = [0];

  /** @param {Video | null} video */
  show(video) {
    for (const old of this.clock.cameras) old.close();
    const [start, end] = [video?.times[0] ?? 0, video?.times.at(-1) ?? 0];
    this.times = video?.times.map((time) => time - start) ?? [0];
    const onLoad = () => this.clock.measure(end - start);
    const cameras = video ? [new Camera({ url: video.url, start, end }, { onLoad })] : [];
    byId("screen").replaceChildren(...cameras.map((camera) => camera.node));
    this.clock.reset(cameras);
    onLoad();
  }

  get length() {
    return this.times.length;
  }

  /** The one on screen. */
  get frame() {
    return this.#frameAt(this.clock.time);
  }

  /**
   * Plays on from there, if it was playing.
   * @param {number} frame
   */
  seek(frame) {
    this.clock.seek(this.times[this.#within(frame)]);
  }

  /** @param {number} frame */
  rest(frame) {
    this.clock.rest(this.times[this.#within(frame)]);
  }

  /**
   * The frame that is shown so many seconds later, and never the same.
   * @param {number} frame
   * @param {number} seconds
   */
  after(frame, seconds) {
    const found = this.#frameAt(this.times[frame] + seconds);
    return found === frame ? frame + Math.sign(seconds) : found;
  }

  /** @param {number} frame */
  #within(frame) {
    return Math.max(0, Math.min(frame, this.length - 1));
  }

  /** @param {number} second */
  #frameAt(second) {
    let [low, high] = [0, this.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.times[middle] <= second + ROUNDING) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
