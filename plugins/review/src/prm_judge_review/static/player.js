// @ts-check
// Plays every view of every rollout on one clock, and loads the next rollout meanwhile.

import { Camera } from "../shared/camera.js";
import { Clock } from "../shared/clock.js";
import { byId } from "./elements.js";

/** @typedef {{name: string, nodes: HTMLElement[], played: Camera[], all: Camera[]}} Screen */

// A recording often stops at the goal, and the key then comes just after its end.
const REACTION_MS = 1000;
/** @type {Screen} */
const NOTHING = { name: "", nodes: [], played: [], all: [] };

const [stage, transport] = [byId("rollouts"), byId("transport")];
const clock = new Clock(transport, { speeds: [0.5, 1, 2, 4, 8], digits: 1 });
let [shown, ahead] = [NOTHING, NOTHING];
let lastRanAt = -Infinity;

const isMainOver = () => clock.time >= (shown.played[0]?.duration ?? 0);

/** The second of the main view that is on screen. */
export const secondShown = () => Math.min(clock.time, shown.played[0]?.duration ?? 0);

/** Whether a key that is pressed now can be a reaction to what the main view shows. */
export const isRunning = () => (isMainOver() ? performance.now() - lastRanAt < REACTION_MS : clock.isPlaying);

/**
 * A rollout that is shown alone has its ending beside it.
 * @param {string[][]} rollouts
 * @param {string[]} captions
 * @returns {Screen}
 */
function load(rollouts, captions) {
  /** @param {string} url */
  function playing(url) {
    // After an outage it loads anew, and takes up the clock's time.
    const camera = new Camera(
      { url },
      { onLoad: () => clock.duration && clock.cameras.includes(camera) && clock.measure() },
    );
    return camera;
  }
  /** @param {string} url */
  function ending(url) {
    const camera = new Camera({ url }, { onLoad: () => camera.follow(camera.duration, 0) });
    camera.video.className = "ending";
    return camera;
  }
  const sides = rollouts.map((urls) => urls.map(playing));
  const endings = rollouts.length === 1 ? [rollouts[0].map(ending)] : [];
  const nodes = [...sides, ...endings].map((cameras, place) => {
    const figure = document.createElement("figure");
    const caption = place < sides.length ? captions[place] : "End";
    if (caption) figure.appendChild(document.createElement("figcaption")).textContent = caption;
    figure.append(...cameras.map((camera) => camera.node));
    return figure;
  });
  return { name: String(rollouts), nodes, played: sides.flat(), all: [...sides, ...endings].flat() };
}

/**
 * Resolves once every video is playing, and rejects if one never will. It waits for a server that is down.
 * @param {{rollouts: string[][], upcoming?: string[][]}} offer For each rollout, the addresses of its views.
 * @param {string[]} [captions]
 */
export async function showRollouts({ rollouts, upcoming = [] }, captions = []) {
  const isAhead = ahead.name === String(rollouts) && !ahead.all.some((camera) => camera.video.error);
  for (const camera of [...shown.all, ...(isAhead ? [] : ahead.all)]) camera.close();
  const screen = isAhead ? ahead : load(rollouts, captions);
  [shown, ahead, lastRanAt] = [screen, NOTHING, -Infinity];
  clock.reset(screen.played);
  stage.replaceChildren(...screen.nodes);
  transport.hidden = !rollouts.length;
  await Promise.all(screen.all.map((camera) => camera.ready));
  if (screen !== shown) return;
  if (screen.all.some((camera) => camera.problem)) throw new Error("A video can't be played. Skip it to go on.");
  // Measured while it stands, it would first seek to where it already is.
  clock.isPlaying = true;
  clock.measure();
  clock.play();
  ahead = load(upcoming, captions);
}

/** Gives the player's keys. */
export function connectPlayer() {
  clock.setSpeed(Number(localStorage.speed));
  clock.onSpeed = () => localStorage.setItem("speed", String(clock.speed));
  clock.onTime = () => {
    if (clock.isPlaying && !isMainOver()) lastRanAt = performance.now();
  };
  /** @param {number} time */
  const skipTo = (time) => {
    clock.seek(time);
    lastRanAt = -Infinity;
  };
  transport.addEventListener("input", () => skipTo(clock.time));
  return {
    ...clock.keys,
    r: () => clock.play(0),
    e: () => skipTo(Infinity),
    arrowleft: () => skipTo(clock.time - 1),
    arrowright: () => skipTo(clock.time + 1),
  };
}
