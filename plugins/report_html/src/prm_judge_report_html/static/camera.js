// @ts-check
// One video, which follows a clock. Every page plays with this file and clock.js. They import
// nothing, since the report and the served pages find their modules in different ways.

/**
 * Second `t` of the episode is second `start + t * rate` of the file.
 * @typedef {object} Source
 * @property {string} [url]
 * @property {string} [problem] Why there is nothing to play.
 * @property {boolean} [remote] At another site, so it loads only when asked for.
 * @property {string} [whole] A second address on disk, to try if `url` fails.
 * @property {number | null} [fps]
 * @property {number} [start]
 * @property {number} [end] The time of the episode's last frame, unless it fills the file.
 * @property {number} [rate]
 */

// Stored times are rounded, and a time just short of a frame shows the frame before.
const INTO_FRAME = 0.002;
const DRIFT = 0.15;
// Stopping this early leaves no chance of showing the next episode's first frame.
const BRAKING = 0.08;
const [RETRY_MS, PATIENCE_MS] = [1000, 10_000];
const STALLED_MS = 2000;
const DAMAGED = "The video is missing or damaged, or this browser can't play it.";
const NO_ANSWER = "The server does not answer. The video loads when it is back.";
const NO_RANGES = "This host does not serve parts of a file (Range requests), so the video can't seek.";

export class Camera {
  video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, preload: "auto" });
  /** The video, and any message in its place. */
  node = Object.assign(document.createElement("div"), { className: "camera" });
  /** Whether its length is known, so that it can follow a clock. */
  loaded = false;
  /** Why it will never play, once that is known. */
  problem = "";
  #message = Object.assign(document.createElement("div"), { className: "message" });
  #settled = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers());
  /** Resolves when it has a picture, a `problem`, or is closed. It waits for a server that is down. */
  ready = this.#settled.promise;
  #source;
  #target = NaN;
  #isClosed = false;
  #watchdog = 0;
  #isSecondTry = false;

  /**
   * @param {Source} source
   * @param {object} [handlers]
   * @param {() => void} [handlers.onLoad] Follows when the length is known, and again if it had to be loaded anew.
   * @param {(time: number) => void} [handlers.onSeek] Follows a seek from outside, as by the browser's controls.
   */
  constructor(source, { onLoad, onSeek } = {}) {
    const { video } = this;
    this.#source = { start: 0, rate: 1, url: "", ...source };
    this.fps = source.fps;
    this.node.append(video, this.#message);
    video.onloadedmetadata = () => {
      this.loaded = true;
      this.#say("");
      onLoad?.();
    };
    video.onerror = () => this.#explain();
    video.onloadeddata = () => video.seeking || this.#settled.resolve();
    video.onseeked = () => {
      this.#settled.resolve();
      if (this.#target > 0.5 && !(video.seekable.length && video.seekable.end(0))) this.#say(NO_RANGES);
    };
    video.onseeking = () => {
      if (video.paused && Math.abs(video.currentTime - this.#target) > 0.01) onSeek?.(this.time);
    };
    if (source.problem) this.#fail(source.problem);
    else if (source.remote) this.#offer();
    else this.#load();
  }

  /** @param {string | Node} message */
  #say(message) {
    this.#message.replaceChildren(...(message ? [message] : []));
  }

  /** Opening the report must not tell another site so. */
  #offer() {
    const textContent = `Load from ${this.#source.url.split("/")[2].split("@").at(-1)}`;
    const onclick = () => this.#load();
    this.#say(Object.assign(document.createElement("button"), { type: "button", textContent, onclick }));
  }

  #load() {
    this.#say("Loading…");
    this.#target = NaN;
    this.video.src = this.#source.url;
    this.video.requestVideoFrameCallback?.(() => this.repaint());
  }

  /** Chromium may paint the first frame over an earlier seek, and skips a seek to the same time. */
  repaint() {
    if (this.video.paused && Number.isFinite(this.#target)) this.video.currentTime = this.#target + INTO_FRAME / 2;
  }

  /** Chromium may never finish a seek that cut others short, but another one frees it. */
  #watchSeek() {
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => this.video.seeking && this.repaint(), STALLED_MS);
  }

  /** A video's error is the same whether the file or the connection is at fault, so the server is asked. */
  async #explain() {
    const { url, whole, remote } = this.#source;
    this.loaded = false;
    if (remote) return this.#fail(DAMAGED);
    if (location.protocol === "file:") {
      if (!whole || whole === url) return this.#fail(DAMAGED);
      // A folder that is reached through a link has other neighbours.
      this.#source.url = whole;
      return this.#load();
    }
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const reply = await fetch(url, { headers: { Range: "bytes=0-0" }, cache: "no-store", signal }).catch(() => null);
    if (this.#isClosed) return;
    // Above 500, it is a proxy that speaks.
    if (!reply || reply.status > 500) {
      this.#isSecondTry = false;
      this.#say(NO_ANSWER);
      setTimeout(() => this.#isClosed || this.#explain(), RETRY_MS);
    } else if (!reply.ok) {
      this.#fail(reply.headers.get("content-type")?.startsWith("text/plain") ? await reply.text() : DAMAGED);
    } else if (this.#isSecondTry && this.video.error?.code !== MediaError.MEDIA_ERR_NETWORK) {
      this.#fail(DAMAGED);
    } else {
      this.#isSecondTry = true;
      this.#load();
    }
  }

  /** @param {string} problem */
  #fail(problem) {
    this.problem = problem;
    this.node.classList.add("failed");
    this.#say(problem);
    this.#settled.resolve();
  }

  get #fileEnd() {
    return this.#source.end ?? (Number.isFinite(this.video.duration) ? this.video.duration : Infinity);
  }

  /** The episode's length in seconds, or 0 while it is unknown. */
  get duration() {
    return this.loaded && this.#fileEnd < Infinity ? (this.#fileEnd - this.#source.start) / this.#source.rate : 0;
  }

  get time() {
    return (this.video.currentTime - this.#source.start) / this.#source.rate;
  }

  get isRunning() {
    return this.loaded && !this.video.paused && !this.video.ended;
  }

  /**
   * Show the episode at `time`, running at `speed`, or still if that is 0. Past its end, it holds its last frame.
   * @param {number} time
   * @param {number} speed
   */
  follow(time, speed) {
    if (!this.loaded) return;
    const { video } = this;
    const { start, rate } = this.#source;
    const target = Math.min(start + Math.max(0, time) * rate, this.#fileEnd) + INTO_FRAME;
    const fileSpeed = Math.min(16, Math.max(1 / 16, speed * rate));
    const runs = speed > 0 && target < this.#fileEnd - BRAKING * fileSpeed;
    if (!runs && !video.paused) video.pause();
    const hasDrifted = !video.seeking && Math.abs(video.currentTime - target) > DRIFT * Math.max(1, fileSpeed);
    const isOff = runs ? hasDrifted : target !== this.#target;
    if (isOff) {
      video.currentTime = this.#target = target;
      this.#watchSeek();
    }
    if (!runs) return;
    this.#target = isOff ? target : NaN;
    if (video.playbackRate !== fileSpeed) video.playbackRate = fileSpeed;
    // A pause before playback starts rejects the promise, which is no fault.
    if (video.paused) video.play().catch(() => {});
  }

  /** Free the connection now; browsers allow only a few at once. */
  close() {
    this.#isClosed = true;
    this.loaded = false;
    this.video.removeAttribute("src");
    this.video.load();
    this.#settled.resolve();
  }
}
