// @ts-check
// Asking the server, and saying what went wrong in the notices of base.html.

import { reviewer } from "../shared/reviewer.js";
import { say } from "./elements.js";

/** @import { Replies } from "./messages.js" */

const PATIENCE_MS = 30_000;
const PRESENCE_MS = 2500;
const OFFLINE = "The server does not answer. Nothing is lost: check that it is running.";
const NOT_DONE = "That was not done, as the server did not answer. Try again.";

/**
 * Throws the server's own words if it refuses.
 * @template {string} Path
 * @param {Path} path Under `review/`.
 * @param {object} [fields]
 * @param {RequestInit} [options]
 * @returns {Promise<Path extends keyof Replies ? Replies[Path] : unknown>}
 */
export async function post(path, fields = {}, options = {}) {
  const response = await fetch(`review/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...reviewer(), ...fields }),
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...options,
  }).catch(() => null);
  // Above 500, it is a proxy that speaks.
  if (!response || response.status > 500) throw new Error(NOT_DONE);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const isBusy = () => document.body.ariaBusy === "true";

/**
 * Runs one action at a time, and shows its error. One that comes meanwhile is dropped.
 * @param {() => unknown} action
 */
export async function act(action) {
  if (isBusy()) return;
  document.body.ariaBusy = "true";
  say("problem", "");
  try {
    await action();
  } catch (error) {
    say("problem", error instanceof Error ? error.message : String(error));
  } finally {
    document.body.ariaBusy = "false";
  }
}

/** Shows `#offline` for as long as the server is away, and tells it that this page is still open. */
export function watchServer() {
  setTimeout(async () => {
    try {
      await post("presence", {}, { signal: AbortSignal.timeout(2 * PRESENCE_MS) });
      say("offline", "");
    } catch {
      say("offline", OFFLINE);
    }
    watchServer();
  }, PRESENCE_MS);
}
