// @ts-check
// A served page follows its run folder. It takes the new data in place, so the reader loses nothing.
import { drawn } from "report/chart.js";
import { run, unpackRun } from "report/data.js";
import { $ } from "report/dom.js";
import { takeMarkup } from "report/markup.js";
import { notePlace } from "report/place.js";

const [EVERY_MS, PATIENCE_MS] = [1500, 10_000];
const NO_ANSWER = "The server does not answer.";
// Replacing a control now would lose the click, or close the menu.
const IN_HAND = ":is(:is(a, button, summary, select):active, select:open)";

let show = () => {};
let latest = Promise.resolve();

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
async function ask(path, signal) {
  const reply = await fetch(path, { signal }).catch(() => null);
  const text = await reply?.text().catch(() => null);
  // Above 500, it is a proxy that speaks.
  if (!reply || text == null || reply.status > 500) throw new Error(NO_ANSWER);
  if (!reply.ok) throw new Error(text);
  return text;
}

/** The run's page, if it is newer than this one. */
async function newerPage() {
  let [page, problem] = [/** @type {Document | null} */ (null), ""];
  try {
    const isStale = (await ask("version", AbortSignal.timeout(PATIENCE_MS))) !== run.version;
    if (isStale) page = new DOMParser().parseFromString(await ask("report.html"), "text/html");
  } catch (error) {
    problem = `This page may be out of date. ${error instanceof Error ? error.message : error}`;
  }
  // Saying it again would make a screen reader repeat it.
  if ($("#offline").textContent !== problem) $("#offline").textContent = problem;
  $("#offline").hidden = !problem;
  return page;
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

async function catchUp() {
  const page = await newerPage();
  if (!page) return;
  const takeData = await unpackRun(page);
  while ($(IN_HAND)) await pause(100);
  const restore = notePlace();
  takeData();
  takeMarkup(page);
  show();
  drawn().then(restore());
}

/** Resolves when the page shows the run as it is now, or says why it can't. */
export function refresh() {
  latest = latest.then(catchUp).catch(reportError);
  return latest;
}

/** @param {() => void} showAll Fills in the page from the data. */
export async function follow(showAll) {
  show = showAll;
  while (run.version) {
    await pause(EVERY_MS);
    if (!document.hidden) await refresh().then(drawn);
  }
}
