// A case's curve on the episode's clock.

const SLOPE = 0.006;

export const trendOf = (change) => (change > SLOPE ? "Progress" : change < -SLOPE ? "Regress" : "Stall");

export class Timeline {
  /** `videoLength` is 0 while unknown, and `fps` null. */
  constructor(one, videoLength, fps) {
    const { curve, clock, frames } = one;
    const last = curve.length - 1;
    this.curve = curve;
    this.fps = fps;
    this.isTimed = Boolean(clock || (frames && fps));
    const spread = videoLength || Math.max(1, last);
    if (clock) this.times = clock;
    else if (frames) this.times = frames.map((frame) => (fps ? frame / fps : (frame / (frames[last] || 1)) * spread));
    else this.times = curve.map((_, index) => (index / (last || 1)) * spread);
    this.gaps = one.gaps.map((gap) => ({ ...gap, time: gap.time ?? (fps ? gap.frame / fps : null) }));
    this.duration = Math.max(videoLength, this.times[last], ...this.gaps.map((gap) => gap.time ?? 0)) || 1;
    let best = 0;
    this.peaks = curve.map((value) => (best = Math.max(best, value)));
  }

  /** The last sample at or before `time`, or the first. */
  sampleAt(time) {
    return Math.max(0, this.times.findLastIndex((t) => t <= time + 1e-3));
  }

  valueAt(time) {
    const { times, curve } = this;
    const at = this.sampleAt(time);
    if (at === times.length - 1 || time <= times[at]) return curve[at];
    return curve[at] + ((curve[at + 1] - curve[at]) * (time - times[at])) / (times[at + 1] - times[at]);
  }

  bestAt(time) {
    return Math.max(this.peaks[this.sampleAt(time)], this.valueAt(time));
  }

  trendAt(time) {
    return trendOf(this.valueAt(time) - this.valueAt(time - Math.max(0.15, 0.01 * this.duration)));
  }
}
