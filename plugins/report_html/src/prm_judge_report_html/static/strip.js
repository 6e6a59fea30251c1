// A few frames of a rollout in a row, each a link to its moment.
import { Camera } from "report/camera.js";
import { element } from "report/dom.js";
import { linkTo } from "report/state.js";

const [FRAMES, WIDTH] = [6, 200];

const frame = (one, moment, picture) => element("a", { href: linkTo({ case: one.key, ...moment }), tabIndex: -1 }, picture);

export const storedFrames = (one, pictures) =>
  element("div", {}, pictures.map(([moment, src]) => frame(one, moment, element("img", { src, alt: "" }))));

/** For a rollout whose frames the page doesn't hold. */
export function framesFromVideo(one) {
  const row = element("div");
  const moment = () => (row.children.length / (FRAMES - 1)) * camera.duration;
  const next = () => (row.isConnected && row.children.length < FRAMES ? camera.follow(moment(), 0) : camera.close());
  const camera = new Camera(one.views.video, { onLoad: next });
  camera.repaint = () => {};
  camera.video.onseeked = () => {
    const { video } = camera;
    const canvas = element("canvas", { width: WIDTH, height: (WIDTH * video.videoHeight) / video.videoWidth });
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    row.append(frame(one, { t: moment().toFixed(3) }, canvas));
    next();
  };
  return row;
}
