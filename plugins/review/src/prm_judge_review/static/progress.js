// @ts-check
// How much labelling is left. The server's verdict decides that; this only says it.

import { byId, count, say } from "./elements.js";
import { element, fill } from "./guide.js";
import { post } from "./requests.js";

/** @import { LabelsLeft, Progress } from "./guide-messages.js" */

const EVERY_MS = 3000;
// Each reply takes an analysis of the run. On a large one, leave the server time for the labels.
const REST_PER_WORK = 2;
const [FEWEST_TIMED, MOST_TIMED] = [3, 15];

/** @type {number[]} */
const answeredAt = [];
/** @type {boolean | undefined} As of the page's opening, or its last answer. */
let wasEnough;
let hasAnswered = false;
let isWanted = false;
let wake = () => {};
let isFollowing = false;

/** The reviewer's own pace, once there is one. A median, so that a break doesn't count. */
function secondsEach() {
  const times = answeredAt.slice(-MOST_TIMED);
  const gaps = times.slice(1).map((time, place) => (time - times[place]) / 1000);
  return gaps.length < FEWEST_TIMED ? null : gaps.sort((a, b) => a - b)[gaps.length >> 1];
}

/** @param {LabelsLeft} progress */
function whatIsLeft({ left, seconds, is_all }) {
  const each = secondsEach();
  const total = each ? each * left : seconds;
  const time = total ? `, about ${count(Math.ceil(total / 60), "minute")}` : "";
  return `${is_all ? "At most" : "About"} ${count(left, "more label")}${time}.`;
}

/** @param {Progress} progress */
function show(progress) {
  const { left, labelled, is_enough, is_guided, jobs } = progress;
  const link = element(
    "a",
    { id: "to-verdict", href: "verdict" },
    is_enough ? "See the verdict" : "The verdict so far",
  );
  const said = is_enough ? "The verdict needs no more labels." : left ? whatIsLeft(progress) : "";
  /** @param {boolean} hasFailed */
  const notes = (hasFailed) => jobs.filter((job) => hasFailed === (job.state === "failed")).map((job) => job.text);
  const failures = notes(true).map((text) => element("span", { className: "review-problem" }, ` ${text}`));
  const hasLink = is_enough || (is_guided && labelled > 0) || failures.length > 0;
  fill(byId("progress"), [element("strong", {}, said), ...(hasLink ? [" ", link, "."] : []), ...failures]);
  // These change all the time, which above the video would move the buttons.
  say("background", notes(false).join(" "));
}

async function ask() {
  const followsAnswer = hasAnswered;
  hasAnswered = isWanted = false;
  // The page has its own notice for a server that is away.
  const progress = await post("progress").catch(() => null);
  if (!progress) return;
  if (!progress.is_ready) return location.replace("start");
  show(progress);
  // Only the answer that made the labels enough leads there, so that one can come back and label on.
  if (progress.is_guided && progress.is_enough && followsAnswer && !wasEnough) location.assign("verdict");
  if (followsAnswer || !progress.is_enough) wasEnough = progress.is_enough;
  wasEnough ??= progress.is_enough;
}

/** @param {number} ms */
const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

async function follow() {
  while (true) {
    const start = performance.now();
    await ask();
    await sleep(Math.min(EVERY_MS, REST_PER_WORK * (performance.now() - start)));
    if (!isWanted) await Promise.race([sleep(EVERY_MS), new Promise((resume) => (wake = () => resume(null)))]);
  }
}

/**
 * Call it whenever an offer has been shown.
 * @param {{ isAfterAnswer: boolean, isSample: boolean }} occasion
 */
export function showProgress({ isAfterAnswer, isSample }) {
  if (isAfterAnswer) answeredAt.push(performance.now());
  hasAnswered ||= isAfterAnswer && isSample;
  isWanted = true;
  wake();
  if (!isFollowing) follow();
  isFollowing = true;
}
