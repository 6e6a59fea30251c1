// @ts-check
// The clock that cameras follow, with its controls and its keys. Like camera.js, it imports nothing.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 */
function make(tag, attributes) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export class Clock {
  /** @type {import("./camera.js").Camera[]} */
  cameras = [];
  time = 0;
  /** In seconds, or 0 while unknown. Set it with `measure`. */
  duration = 0;
  speed = 1;
  isPlaying = false;
  /** Follows whenever the time is shown, so on every frame while it plays. */
  onTime = () => {};
  /** Follows a seek, a start and a stop. */
  onMove = () => {};
  /** Follows the reader's choice of a speed. */
  onSpeed = () => {};

  /** The keys that every page gives to its player, by `event.key`. */
  keys = {
    " ": () => this.toggle(),
    ",": () => this.stepFrame(-1),
    ".": () => this.stepFrame(1),
    "-": () => this.#stepSpeed(-1),
    "+": () => this.#stepSpeed(1),
    "=": () => this.#stepSpeed(1),
  };

  #button = make("button", { id: "play", type: "button" });
  #slider = make("input", { id: "seek", type: "range", min: "0", step: "any", "aria-label": "Position" });
  #readout = make("span", { id: "clock" });
  #menu = make("select", { id: "speed", "aria-label": "Speed" });
  #frame = 0;
  #speeds;
  #digits;

  /**
   * @param {Element} transport Is filled with the controls. base.css styles the class "transport".
   * @param {{speeds?: number[], digits?: number}} [options] `digits` are the decimals of the seconds shown.
   */
  constructor(transport, { speeds = [0.25, 0.5, 1, 1.5, 2, 4], digits = 2 } = {}) {
    this.#speeds = speeds;
    this.#digits = digits;
    this.#button.onclick = () => this.toggle();
    this.#slider.oninput = () => this.seek(this.#slider.valueAsNumber);
    this.#menu.append(...speeds.map((speed) => new Option(`${speed}×`, String(speed))));
    this.#menu.onchange = () => this.#chooseSpeed(Number(this.#menu.value));
    transport.replaceChildren(this.#button, this.#slider, this.#readout, this.#menu);
    // A hidden page gets no animation frames, so nothing would stop a video at its episode's end.
    document.addEventListener("visibilitychange", () => document.hidden && this.isPlaying && this.rest());
    this.setSpeed(1);
    this.#show();
  }

  /**
   * Stand still at the start of other cameras, whose length is not known yet.
   * @param {import("./camera.js").Camera[]} cameras
   */
  reset(cameras) {
    this.cameras = cameras;
    this.isPlaying = false;
    this.time = this.duration = 0;
    this.#showControls();
  }

  /** Call this whenever a camera has loaded. The length is the longest camera's, unless given. */
  measure(duration = Math.max(0, ...this.cameras.map((camera) => camera.duration)), time = this.time) {
    this.duration = duration;
    this.#place(time);
  }

  /** @param {number} time */
  seek(time) {
    this.#place(time);
    this.onMove();
  }

  /** Stop, at `time` if that is given. */
  rest(time = this.time) {
    this.isPlaying = false;
    this.seek(time);
  }

  /** Run from `time`, or else from where it stands, or from the start if that is the end. */
  play(time = this.time < this.duration ? this.time : 0) {
    this.isPlaying = this.duration > 0;
    this.seek(time);
    cancelAnimationFrame(this.#frame);
    this.#tick(performance.now());
  }

  toggle() {
    if (this.isPlaying) this.rest();
    else this.play();
  }

  /** @param {number} frames */
  stepFrame(frames) {
    const fps = this.cameras.find((camera) => camera.fps)?.fps ?? 30;
    this.rest((Math.floor(this.time * fps + 0.1) + frames) / fps);
  }

  /** @param {number} speed One that the menu lacks means 1. */
  setSpeed(speed) {
    this.speed = this.#speeds.includes(speed) ? speed : 1;
    this.#menu.value = String(this.speed);
  }

  /** @param {number} speed */
  #chooseSpeed(speed) {
    this.setSpeed(speed);
    this.onSpeed();
  }

  /** @param {number} steps */
  #stepSpeed(steps) {
    this.#chooseSpeed(this.#speeds[this.#speeds.indexOf(this.speed) + steps] ?? this.speed);
  }

  /**
   * A running video sets the pace, so that all else waits while it buffers.
   * @param {number} before
   */
  #tick(before) {
    this.#frame = requestAnimationFrame(() => {
      if (!this.isPlaying) return;
      const now = performance.now();
      const leader = this.cameras.find((camera) => camera.isRunning);
      if (!leader) this.time += ((now - before) / 1000) * this.speed;
      else if (!leader.video.seeking) this.time = leader.time;
      if (this.time >= this.duration) return this.rest();
      this.#show();
      this.#tick(now);
    });
  }

  /** @param {number} time */
  #place(time) {
    this.time = Math.min(this.duration, Math.max(0, time));
    this.#show();
  }

  #show() {
    for (const camera of this.cameras) camera.follow(this.time, this.isPlaying ? this.speed : 0);
    this.#showControls();
    this.onTime();
  }

  #showControls() {
    const { time, duration } = this;
    this.#slider.max = String(duration);
    this.#slider.valueAsNumber = time;
    this.#readout.textContent = duration ? `${time.toFixed(this.#digits)} / ${duration.toFixed(this.#digits)} s` : "";
    const label = this.isPlaying ? "Pause" : "Play";
    // Replacing the text between a press and its release would lose the click.
    if (this.#button.textContent !== label) this.#button.textContent = label;
  }
}
