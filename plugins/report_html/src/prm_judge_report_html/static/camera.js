// One camera's video, driven by the episode's clock.
import { run } from "report/data.js";
import { button, element, fill } from "report/dom.js";
import { clamp } from "report/values.js";

// Stored times are rounded, and a time just short of a frame shows the frame before.
const INTO_FRAME = 0.002;
const DRIFT = 0.15;
// Stopping this early leaves no chance of showing the next episode's first frame.
const BRAKING = 0.08;

export class Camera {
  /** `onLoad()` follows when the length is known, and `onSeek(time)` a seek from outside. */
  constructor(name, source, { onLoad, onSeek }) {
    Object.assign(this, { start: 0, rate: 1 }, source);
    this.video = element("video", { muted: true, playsInline: true, preload: "auto" });
    this.message = element("div", { className: "message" });
    const caption = name.replace(/_?video$/, "").replaceAll("_", " ") || "main";
    this.node = element("figure", { className: "camera" }, this.video, this.message, element("figcaption", {}, caption));
    this.video.onloadedmetadata = () => {
      this.loaded = true;
      fill(this.message);
      onLoad();
    };
    this.video.onerror = () => this.explain();
    this.video.onseeked = () => {
      const { seekable } = this.video;
      if (this.target > 0.5 && !(seekable.length && seekable.end(0))) {
        fill(this.message, "This host does not serve parts of a file (Range requests), so the video can't seek.");
      }
    };
    this.video.onseeking = () => {
      if (this.video.paused && Math.abs(this.video.currentTime - this.target) > 0.01) onSeek(this.time);
    };
    if (this.problem) this.fail(this.problem);
    else if (!this.remote) this.load();
    // Opening the report must not tell another site so.
    else fill(this.message, button(`Load from ${this.url.split("/")[2].split("@").at(-1)}`, () => this.load()));
  }

  load() {
    fill(this.message, "Loading…");
    this.video.src = this.url;
    this.video.requestVideoFrameCallback?.(() => this.repaint());
  }

  /** Chromium may paint the first frame over an earlier seek, and skips a seek to the same time. */
  repaint() {
    if (this.video.paused && Number.isFinite(this.target)) this.video.currentTime = this.target + INTO_FRAME / 2;
  }

  async explain() {
    // A folder that is reached through a link has other neighbours, so the whole path is tried too.
    if (location.protocol === "file:" && this.whole && this.url !== this.whole) {
      this.url = this.whole;
      return this.load();
    }
    this.fail("The video is missing or damaged, or this browser can't play it.");
    if (!run.version || this.remote) return;
    const reply = await fetch(this.url, { headers: { Range: "bytes=0-0" } }).catch(() => null);
    if (reply?.status === 404) this.fail(await reply.text());
  }

  fail(text) {
    this.loaded = false;
    this.node.classList.add("failed");
    fill(this.message, text);
  }

  get fileEnd() {
    return this.end ?? (Number.isFinite(this.video.duration) ? this.video.duration : Infinity);
  }

  /** The episode's length in seconds, or 0 while it is unknown. */
  get duration() {
    return this.loaded && this.fileEnd < Infinity ? (this.fileEnd - this.start) / this.rate : 0;
  }

  get time() {
    return (this.video.currentTime - this.start) / this.rate;
  }

  get isRunning() {
    return this.loaded && !this.video.paused && !this.video.ended;
  }

  /** Show the episode at `time`, running at `speed`, or still if that is 0. */
  follow(time, speed) {
    if (!this.loaded) return;
    const { video } = this;
    const target = clamp(this.start + time * this.rate, this.start, this.fileEnd) + INTO_FRAME;
    const fileSpeed = clamp(speed * this.rate, 1 / 16, 16);
    const runs = speed > 0 && target < this.fileEnd - BRAKING * fileSpeed;
    if (!runs && !video.paused) video.pause();
    const isOff = runs ? !video.seeking && Math.abs(video.currentTime - target) > DRIFT : target !== this.target;
    if (isOff) video.currentTime = this.target = target;
    if (!runs) return;
    this.target = isOff ? target : NaN;
    if (video.playbackRate !== fileSpeed) video.playbackRate = fileSpeed;
    // A pause before playback starts rejects the promise, which is no fault.
    if (video.paused) video.play().catch(() => {});
  }

  /** Free the connection now; browsers allow only a few at once. */
  close() {
    this.loaded = false;
    this.video.removeAttribute("src");
    this.video.load();
  }
}
