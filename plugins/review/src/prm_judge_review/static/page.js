// What the voting and labelling pages share: requests, keys, and the offers that this tab has seen.

import { connectPlayer, showRollouts } from "./player.js";

export const byId = (id) => document.getElementById(id);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const PATIENCE_MS = 30_000;
const PRESENCE_MS = 2500;
const MOST_STEPS_BACK = 200;
const NO_ANSWER = "The server does not answer. Nothing is lost: check that it is running, then try again.";

localStorage.reviewer ||= `reviewer ${crypto.getRandomValues(new Uint16Array(1))[0]}`;
let busy = false;
let writingIn = null;
let hasTabbed = false;
let cutOffAt = -Infinity;
const TYPING_PAUSE_MS = 1000;

export function say(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

export async function post(path, fields = {}, options = {}) {
  const response = await fetch(`review/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ reviewer: localStorage.reviewer, ...fields }),
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...options,
  }).catch(() => null);
  // Above 500, it is a proxy that speaks.
  if (!response || response.status > 500) throw new Error(NO_ANSWER);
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

/** The answered offers and the half-written answer, which outlast a reload. */
export const memory = { answered: [], draft: null, ...JSON.parse(sessionStorage.getItem(location.href)) };

export function remember(changes) {
  sessionStorage.setItem(location.href, JSON.stringify(Object.assign(memory, changes)));
}

export function rememberAnswer(offer) {
  const others = memory.answered.filter(({ id }) => id !== offer.id);
  remember({ answered: [...others, offer].slice(-MOST_STEPS_BACK), draft: null });
}

export function answeredBefore(offer) {
  const place = memory.answered.findIndex(({ id }) => id === offer.id);
  return place < 0 ? memory.answered.at(-1) : memory.answered[place - 1];
}

export async function showOffer(offer, captions = []) {
  byId("offer").hidden = !offer.id;
  byId("back").hidden = !answeredBefore(offer);
  byId("reason").value = offer.reason ?? "";
  say("task", offer.tasks.join(" / "));
  say("done", "");
  stopWriting();
  await showRollouts(offer, captions);
}

export function stopWriting() {
  writingIn = null;
  document.activeElement.blur();
}

/** Once a reason is begun, it owns the keyboard until Esc or Tab, wherever the pointer has been. */
function onKey(event, keys) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  // The next offer takes the focus from a box, and the rest of the words must not answer it.
  if (busy && writingIn) cutOffAt = event.timeStamp;
  else if (!writingIn && event.timeStamp - cutOffAt < TYPING_PAUSE_MS) return (cutOffAt = event.timeStamp);
  if (key === "tab") [writingIn, hasTabbed] = [null, true];
  if (key === "escape" || (key === "enter" && event.target === byId("name"))) return stopWriting();
  if (event.target.matches("[type=text]") && event.target !== writingIn) return;
  if (writingIn) {
    writingIn.focus();
    if (key !== "enter" || event.shiftKey) return;
    event.preventDefault();
    return event.repeat || writingIn.form.requestSubmit();
  }
  if (!keys[key] || (key.startsWith("arrow") && event.target.matches("[type=radio]"))) return;
  // Enter belongs to a control that Tab has led to, but not to one that was merely clicked.
  if (key === "enter" && hasTabbed && event.target.matches("button, a, summary")) return;
  event.preventDefault();
  // A held key must not answer one offer after another.
  if (!event.repeat || key.startsWith("arrow")) keys[key]();
}

async function stayPresent() {
  const options = { signal: AbortSignal.timeout(2 * PRESENCE_MS) };
  say("offline", await post("presence", {}, options).then(() => "", () => NO_ANSWER));
  setTimeout(stayPresent, PRESENCE_MS);
}

export function connect(actions) {
  const keys = { ...connectPlayer(), u: press("back"), n: press("skip"), ...actions };
  addEventListener("keydown", (event) => onKey(event, keys));
  // Firefox presses a focused button when Space is let go, even if its keydown was taken.
  addEventListener("keyup", (event) => event.key === " " && event.target.matches("button") && event.preventDefault());
  addEventListener("pagehide", () => post("presence", { leave: true }, { keepalive: true }).catch(() => {}));
  addEventListener("pointerdown", () => (hasTabbed = false));
  addEventListener("focusin", ({ target }) => {
    if (target.matches("textarea, [type=text]")) writingIn = target.matches("[data-keeps-keys]") ? target : null;
  });
  byId("name").value = localStorage.reviewer;
  byId("name").onchange = ({ target }) => {
    post("presence", { leave: true }).catch(() => {});
    target.value = localStorage.reviewer = target.value.trim() || localStorage.reviewer;
  };
  setTimeout(stayPresent, PRESENCE_MS);
}

/** A key's action: the button's, while it is shown. */
export const press = (id) => () => byId(id)?.checkVisibility() && byId(id).click();

/** A button with its key, if it has one. */
export function choice(text, key) {
  const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.append(make("span", text));
  if (key) button.append(" ", make("kbd", key.length > 1 ? key : key.toUpperCase()));
  return button;
}
