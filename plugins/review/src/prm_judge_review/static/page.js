// What the voting and labelling pages share: requests, keys and the offer on screen.

import { connectPlayer, showRollouts } from "./player.js";

export const byId = (id) => document.getElementById(id);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// One for each tab, kept over a reload.
sessionStorage.reviewer ??= crypto.getRandomValues(new Uint32Array(2)).join("-");
let busy = false;

export function say(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

export async function post(path, fields = {}) {
  const response = await fetch(`review/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ reviewer: sessionStorage.reviewer, ...fields }),
  }).catch(() => {
    throw new Error("The server does not answer. Check that it is running, then try again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Runs one action at a time, so a second press can't land on the next offer. */
export async function act(action) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  say("problem", "");
  try {
    await action();
  } catch (error) {
    say("problem", error.message);
  } finally {
    busy = false;
    document.body.ariaBusy = "false";
  }
}

export async function showOffer(offer, captions = []) {
  byId("offer").hidden = !offer.id;
  say("task", offer.tasks.join(" / "));
  document.activeElement.blur();
  await showRollouts(offer.rollouts, captions);
}

export function bindKeys(actions) {
  const keys = { ...connectPlayer(), ...actions };
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (key === "escape") event.target.blur();
    const isNative =
      event.target.matches("[type=text], select") ||
      (key === " " && event.target.matches("button, [type=radio]")) ||
      (key.startsWith("arrow") && event.target.matches("[type=radio]"));
    if (isNative || !keys[key]) return;
    event.preventDefault();
    // A held key must not answer one offer after another.
    if (!event.repeat || key.startsWith("arrow")) keys[key]();
  });
}

/** A key's action: the button's, while it is shown. */
export const press = (id) => () => byId(id).checkVisibility() && byId(id).click();
