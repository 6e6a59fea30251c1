// A few frames of a rollout in a row, each a link to its moment.
import { Camera } from "report/camera.js";
import { element } from "report/dom.js";
import { linkTo } from "report/state.js";

const [FRAMES, WIDTH] = [6, 200];
const PATIENCE_MS = 500;

const frame = (one, moment, picture) => element("a", { href: linkTo({ case: one.key, ...moment }), tabIndex: -1 }, picture);

export const storedFrames = (one, pictures) =>
  element("div", {}, pictures.map(([moment, src]) => frame(one, moment, element("img", { src, alt: "" }))));

/** Resolves when the video has the picture of the time that it seeks. */
const pictureOf = ({ video, fps }) =>
  new Promise((resolve) => {
    const check = (_, { mediaTime }) =>
      Math.abs(video.currentTime - mediaTime) < 1.5 / (fps ?? 30) ? resolve() : video.requestVideoFrameCallback(check);
    video.requestVideoFrameCallback?.(check);
  });

/** For a rollout whose frames the page doesn't hold. */
export function framesFromVideo(one) {
  const row = element("div");
  const moment = () => (row.children.length / (FRAMES - 1)) * camera.duration;
  let picture;
  const next = () => {
    if (!row.isConnected || row.children.length >= FRAMES) return camera.close();
    camera.follow(moment(), 0);
    picture = pictureOf(camera);
  };
  const camera = new Camera(one.views.video, { onLoad: next });
  camera.repaint = () => {};
  camera.video.onseeked = async () => {
    const place = row.children.length;
    // A seek may end before its picture is there, and a picture that stays the same may not be announced.
    await Promise.race([picture, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
    // The video may have been loaded anew meanwhile, and its own seek then fills the place.
    if (!camera.loaded || camera.video.seeking || row.children.length !== place) return;
    const { video } = camera;
    const canvas = element("canvas", { width: WIDTH, height: (WIDTH * video.videoHeight) / video.videoWidth });
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    row.append(frame(one, { t: moment().toFixed(3) }, canvas));
    next();
  };
  return row;
}
