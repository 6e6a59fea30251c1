// Where a failure's last frame is unlike a success, as a map over the main camera.
import { button, element, span } from "report/dom.js";

const [COLOR, MOST_OPACITY] = [[255, 0, 200], 0.6];
const NEARBY = 0.005;

export class EvidenceMap {
  constructor({ cells, width }, camera, clock, isWanted) {
    Object.assign(this, { cells, width, camera, clock, isWanted });
    this.isBlank = !cells.some((value) => value > 0);
    this.canvas = element("canvas", { hidden: true, role: "img", "aria-label": "Where the last frame is unlike a success" });
    camera.video.after(this.canvas);
    this.button = button("", () => this.toggle(), { hidden: true });
    const caption = this.isBlank
      ? "The judge finds no place in the last frame that is unlike a success."
      : "Pink marks where the judge finds the last frame unlike a success.";
    this.caption = span("muted", caption);
    this.controls = [this.button, this.caption];
  }

  toggle() {
    this.isWanted = this.canvas.hidden;
    if (this.isWanted) this.clock.rest(this.camera.duration);
    else this.show(this.clock.time);
  }

  /** The map is of the last frame, and would mislead on any other. */
  show(time) {
    const { duration, fps } = this.camera;
    const isAtEnd = duration > 0 && time >= duration - 1 / (fps ?? 30) - NEARBY;
    if (duration && !this.isPainted) this.paint();
    this.canvas.hidden = !(isAtEnd && this.isWanted) || this.isBlank;
    this.caption.hidden = !duration;
    this.button.hidden = !duration || this.isBlank;
    const text = this.canvas.hidden ? "Show what looks wrong" : "Hide the map";
    if (this.button.textContent !== text) this.button.textContent = text;
  }

  /** The canvas takes the picture's shape, and the grid is stretched over all of it. */
  paint() {
    const { cells, width, canvas, camera } = this;
    const grid = new ImageData(width, cells.length / width);
    cells.forEach((value, place) => grid.data.set([...COLOR, 255 * MOST_OPACITY * value], 4 * place));
    const small = element("canvas", { width, height: grid.height });
    small.getContext("2d").putImageData(grid, 0, 0);
    Object.assign(canvas, { width: camera.video.videoWidth, height: camera.video.videoHeight });
    canvas.getContext("2d").drawImage(small, 0, 0, canvas.width, canvas.height);
    this.isPainted = true;
  }
}
