// Plays every view of every rollout on one clock. A shorter rollout holds its last frame.

const byId = (id) => document.getElementById(id);
const videos = () => [...document.querySelectorAll("#rollouts video")];
const longest = () => videos().reduce((a, b) => ((b.duration || 0) > (a.duration || 0) ? b : a));
const isPlaying = () => videos().some((video) => !video.paused);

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

function figure(urls, caption) {
  const element = document.createElement("figure");
  if (caption) element.appendChild(document.createElement("figcaption")).textContent = caption;
  for (const src of urls) {
    element.append(Object.assign(document.createElement("video"), { src, muted: true }));
  }
  return element;
}

/** Resolves once every video is playing, and rejects if one can't be loaded. */
export async function showRollouts(rollouts, captions) {
  for (const video of videos()) {
    // Frees the connection that a video holds.
    video.removeAttribute("src");
    video.load();
  }
  byId("rollouts").replaceChildren(...rollouts.map((urls, i) => figure(urls, captions[i])));
  byId("transport").hidden = !rollouts.length;
  showTime();
  const loaded = (video) =>
    new Promise((resolve, reject) => {
      video.playsInline = true;
      video.onloadeddata = resolve;
      video.onerror = () => {
        if (video.isConnected) reject(new Error("A video can't be played. Skip it to go on."));
      };
    });
  await Promise.all(videos().map(loaded));
  play();
}

export function connectPlayer() {
  byId("play").onclick = toggle;
  byId("seek").oninput = (event) => seek(Number(event.target.value));
  byId("speed").onchange = () => isPlaying() && play();
  for (const name of ["timeupdate", "durationchange", "play", "pause"]) {
    byId("rollouts").addEventListener(name, showTime, true);
  }
  const step = (seconds) => () => videos().length && seek(longest().currentTime + seconds);
  return {
    " ": () => videos().length && toggle(),
    r: replay,
    e: () => seek(Infinity),
    arrowleft: step(-1),
    arrowright: step(1),
  };
}
