// Plays every view of every rollout on one clock. A shorter rollout holds its last frame.

const byId = (id) => document.getElementById(id);
const videos = () => [...document.querySelectorAll("#rollouts video:not(.ending)")];
const longest = () => videos().reduce((a, b) => ((b.duration || 0) > (a.duration || 0) ? b : a));
const isPlaying = () => videos().some((video) => !video.paused);

// A recording often stops at the goal, and the key then comes just after its end.
const REACTION_MS = 1000;
let endedAt = -Infinity;
let wasSentToEnd = false;

/** The second of the main view that is on screen. */
export const secondShown = () => videos()[0].currentTime;

/** Whether a key that is pressed now can be a reaction to what the main view shows. */
export function isRunning() {
  const [main] = videos();
  if (!main) return false;
  return main.ended ? !wasSentToEnd && performance.now() - endedAt < REACTION_MS : !main.paused;
}

function play() {
  for (const video of videos()) {
    video.playbackRate = Number(byId("speed").value);
    // Playing an ended video would restart it. A refusal shows as a paused player.
    if (video.currentTime < video.duration) video.play().catch(() => {});
  }
}

function pause() {
  for (const video of videos()) video.pause();
}

function seek(time) {
  const resume = isPlaying();
  wasSentToEnd = time >= videos()[0]?.duration;
  for (const video of videos()) {
    video.currentTime = Math.max(0, Math.min(time, video.duration || 0));
  }
  if (resume) play();
}

function replay() {
  seek(0);
  play();
}

function toggle() {
  if (isPlaying()) pause();
  else if (longest().ended) replay();
  else play();
}

function showTime() {
  if (!videos().length) return;
  const { currentTime, duration } = longest();
  byId("seek").max = duration || 0;
  byId("seek").value = currentTime;
  byId("clock").textContent = duration
    ? `${currentTime.toFixed(1)} / ${duration.toFixed(1)} s`
    : "Loading…";
  byId("play").textContent = isPlaying() ? "Pause" : "Play";
}

function loadVideo(src, isEnding) {
  const video = Object.assign(document.createElement("video"), { src, muted: true, playsInline: true, preload: "auto" });
  video.classList.toggle("ending", isEnding);
  video.ready = new Promise((resolve) => {
    video.onloadedmetadata = () => isEnding && (video.currentTime = video.duration);
    video[isEnding ? "onseeked" : "onloadeddata"] = video.onerror = resolve;
  });
  return video;
}

/** A rollout that is shown alone has its ending beside it. */
function figures(rollouts, captions) {
  const figure = (videos, caption) => {
    const element = document.createElement("figure");
    if (caption) element.appendChild(document.createElement("figcaption")).textContent = caption;
    element.append(...videos);
    return element;
  };
  const played = rollouts.map((urls, place) => figure(urls.map((url) => loadVideo(url, false)), captions[place]));
  const endings = rollouts.length === 1 ? [figure(rollouts[0].map((url) => loadVideo(url, true)), "End")] : [];
  return [...played, ...endings];
}

const videosIn = (nodes) => nodes.flatMap((node) => [...node.querySelectorAll("video")]);
let ahead = { name: "", nodes: [] };

/** Resolves once every video is playing, and rejects if one can't be loaded. */
export async function showRollouts({ rollouts, upcoming = [] }, captions) {
  const isLoaded = ahead.name === String(rollouts) && !videosIn(ahead.nodes).some((video) => video.error);
  for (const video of videosIn([byId("rollouts"), ...(isLoaded ? [] : ahead.nodes)])) {
    // Frees the connection that a video holds.
    video.removeAttribute("src");
    video.load();
  }
  wasSentToEnd = false;
  const nodes = isLoaded ? ahead.nodes : figures(rollouts, captions);
  ahead = { name: "", nodes: [] };
  byId("rollouts").replaceChildren(...nodes);
  byId("transport").hidden = !rollouts.length;
  showTime();
  await Promise.all(videosIn(nodes).map((video) => video.ready));
  if (videosIn(nodes).some((video) => video.error)) throw new Error("A video can't be played. Skip it to go on.");
  play();
  ahead = { name: String(upcoming), nodes: figures(upcoming, captions) };
}

function changeSpeed(steps) {
  const menu = byId("speed");
  menu.selectedIndex = Math.max(0, Math.min(menu.selectedIndex + steps, menu.length - 1));
  localStorage.speed = menu.value;
  if (isPlaying()) play();
}

export function connectPlayer() {
  byId("play").onclick = toggle;
  byId("seek").oninput = (event) => seek(Number(event.target.value));
  byId("speed").value = localStorage.speed ?? 1;
  byId("speed").onchange = () => changeSpeed(0);
  for (const name of ["timeupdate", "durationchange", "play", "pause"]) {
    byId("rollouts").addEventListener(name, showTime, true);
  }
  byId("rollouts").addEventListener("ended", ({ target }) => target === videos()[0] && (endedAt = performance.now()), true);
  const step = (seconds) => () => videos().length && seek(longest().currentTime + seconds);
  return {
    " ": () => videos().length && toggle(),
    r: () => videos().length && replay(),
    "-": () => changeSpeed(-1),
    "+": () => changeSpeed(1),
    "=": () => changeSpeed(1),
    e: () => seek(Infinity),
    arrowleft: step(-1),
    arrowright: step(1),
  };
}
