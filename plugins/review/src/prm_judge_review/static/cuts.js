// @ts-check
// The page that splits recordings into trials. Every edit is to the part that holds the frame on screen.

import { draftOf, dropDraft, keepDraft } from "./cuts-drafts.js";
import { isTrial, LEFT_OUT, placeOf, WHOLE, withCut, withoutCut, withPolicy, withStart } from "./cuts-parts.js";
import { FramePlayer } from "./cuts-player.js";
import { drawParts, drawPolicies, drawPosition } from "./cuts-view.js";
import { byId, count, press, say } from "./elements.js";
import { connectKeys, stopWriting, writeOn } from "./keyboard.js";
import { act, isBusy, post, watchServer } from "./requests.js";

/** @import { Part, Recording, SlowReplies } from "./cuts.d.ts" */

const player = new FramePlayer();
const [menu, box] = [byId("recording", HTMLSelectElement), byId("policy", HTMLInputElement)];
/** @type {Recording[]} */
let recordings = [];
/** @type {string[]} */
let names = [];
/**
 * The recording on screen, once its frames are known. `past` has the parts before each edit.
 * @type {{recording: Recording, parts: Part[], past: Part[][], isSeeking: boolean} | null}
 */
let open = null;

/**
 * Asks until the server has the answer, or nobody waits for it any more.
 * @template {keyof SlowReplies} What
 * @param {What} what
 * @param {object} [fields]
 * @param {() => boolean} [isWanted]
 */
async function ask(what, fields = {}, isWanted = () => true) {
  while (isWanted()) {
    const reply = /** @type {SlowReplies[What] | {working: true}} */ (await post(`cuts/${what}`, fields));
    if (!("working" in reply)) return isWanted() ? reply : null;
  }
  return null;
}

const partsShown = () => open?.parts ?? WHOLE;
const place = () => placeOf(partsShown(), player.frame);
/** @param {Recording} recording */
const isConfirmed = (recording) => Boolean(draftOf(recording)?.isConfirmed);
/** @param {Recording} recording */
const isDue = (recording) => !isConfirmed(recording) && (!recording.stored || draftOf(recording) !== null);
const nextDue = () => recordings.find((one) => one !== recordings[menu.selectedIndex] && isDue(one));

function draw() {
  const parts = partsShown();
  const unnamed = parts.some((part) => part.policy) ? "Which policy?" : (open?.recording.policy ?? "");
  drawParts(open ? parts : [], { times: player.times, names, unnamed, onChoice: (frame) => player.seek(frame) });
  drawPolicies(names, namePolicy);
  drawPosition(place(), player.frame, player.times);
  for (const [index, recording] of recordings.entries()) {
    const number = recordings.length > 1 ? `${index + 1} of ${recordings.length}: ` : "";
    menu.options[index].text = `${isDue(recording) ? "" : "✓ "}${number}${recording.name}`;
  }
  byId("tools", HTMLFieldSetElement).disabled = !open;
  byId("confirm-text").textContent = nextDue() ? "Confirm, and go to the next recording" : "Confirm";
  byId("confirm").hidden = !open;
  byId("finish").hidden = !nextDue();
  if (!open) return;
  const trials = count(parts.filter(isTrial).length, "trial");
  const seeking = "Looking for cuts, which takes minutes in a long video. You can begin meanwhile.";
  say("status", open.isSeeking ? seeking : `${trials}. End each before its reset, and name its policy.`);
}

/**
 * @param {Part[]} parts
 * @param {number} [frame] To stand still at.
 */
function edit(parts, frame) {
  if (!open || isBusy()) return;
  if (parts !== open.parts) open.past.push(open.parts);
  keep(parts);
  if (frame !== undefined) player.rest(frame);
}

/** @param {Part[]} parts */
function keep(parts) {
  if (!open) return;
  open.parts = parts;
  keepDraft(open.recording, { parts, names, isConfirmed: false });
  say("problem", "");
  draw();
}

/** @param {(start: number) => number} moved */
function moveStart(moved) {
  const [parts, own] = [partsShown(), place()];
  const after = withStart(parts, own, moved(parts[own].start), player.length);
  // A part before it may have come or gone.
  edit(after, after[own + after.length - parts.length].start);
}

/** @param {string} name */
function namePolicy(name) {
  if (!names.includes(name)) names.push(name);
  const next = partsShown()
    .slice(place() + 1)
    .find(isTrial);
  edit(withPolicy(partsShown(), place(), name));
  if (next) player.seek(next.start);
}

/** @param {boolean} isAskedFor If not, the proposal never replaces the user's own work. */
async function propose(isAskedFor) {
  const own = open;
  if (!own || own.isSeeking) return;
  const before = own.parts;
  own.isSeeking = true;
  draw();
  const reply = await ask("proposal", { id: own.recording.id }, () => open === own).catch((error) => {
    say("problem", `No cuts could be proposed. ${error.message}`);
  });
  own.isSeeking = false;
  draw();
  if (!reply) return;
  const trials = reply.parts.filter(isTrial);
  if (trials.length < 2) {
    say("status", "No cut was found. If it holds several trials, press C where each starts.");
  } else if (own.parts !== before || isBusy() || (!isAskedFor && document.activeElement === box)) {
    say("status", `${count(trials.length, "trial")} were found. Press P to use them in place of your own cuts.`);
  } else {
    edit(reply.parts, isAskedFor || !player.frame ? trials[0].start : undefined);
  }
}

/** @param {Recording} recording */
async function show(recording) {
  open = null;
  menu.selectedIndex = recordings.indexOf(recording);
  history.replaceState(null, "", `#${recording.id}`);
  player.show(null);
  draw();
  say("status", "Opening the recording. One that browsers can't play is copied first, which takes a while.");
  const isChosen = () => menu.value === recording.id;
  const video = await ask("video", { id: recording.id }, isChosen).catch((error) => {
    if (isChosen()) say("status", error.message);
  });
  if (!video) return;
  const known = draftOf(recording)?.parts ?? recording.stored;
  open = { recording, parts: known ?? WHOLE, past: [], isSeeking: false };
  player.show(video);
  draw();
  if (!known) propose(false);
}

/**
 * A trial without a policy, beside named ones from the same source, would pass for a policy of its own.
 * @param {[Recording, Part[]][]} confirmed
 */
async function refuseUnnamed(confirmed) {
  const all = recordings.map((one) => ({ ...one, parts: new Map(confirmed).get(one) ?? one.stored ?? [] }));
  const named = new Set(all.filter(({ parts }) => parts.some((part) => part.policy)).map((one) => one.policy));
  for (const [recording, parts] of confirmed) {
    const unnamed = parts.find((part) => part.policy === null);
    if (!unnamed || !named.has(recording.policy)) continue;
    if (recording !== open?.recording) await show(recording);
    player.rest(unnamed.start);
    throw new Error("This trial has no policy, though others have. Name it, or leave it out.");
  }
}

/** @param {boolean} isLast The server gets all at once, as it can't make a run of some. */
async function confirm(isLast) {
  if (open) {
    if (!open.parts.some(isTrial)) throw new Error("Every part is left out. Keep at least one trial.");
    await refuseUnnamed([[open.recording, open.parts]]);
    keepDraft(open.recording, { parts: open.parts, names, isConfirmed: true });
  }
  const next = nextDue();
  if (next && !isLast) return void show(next);
  /** @type {[Recording, Part[]][]} */
  const confirmed = recordings.filter(isConfirmed).map((one) => [one, draftOf(one)?.parts ?? WHOLE]);
  await refuseUnnamed(confirmed);
  player.clock.rest();
  say("status", "Checking the trials and making the run…");
  const parts = Object.fromEntries(confirmed.map(([recording, own]) => [recording.id, own]));
  await post("cuts/confirm", { parts }, { signal: null }).catch((error) => {
    draw();
    throw error;
  });
  for (const [recording] of confirmed) dropDraft(recording);
  location.assign("start");
}

/** What each button does. */
const ACTIONS = {
  previous: () => player.seek(partsShown()[placeOf(partsShown(), player.frame - 1)]?.start ?? 0),
  next: () => player.seek(partsShown()[place() + 1]?.start ?? player.length),
  "second-back": () => player.seek(player.after(player.frame, -1)),
  "second-on": () => player.seek(player.after(player.frame, 1)),
  "frame-back": () => player.rest(player.frame - 1),
  "frame-on": () => player.rest(player.frame + 1),
  add: () => edit(withCut(partsShown(), player.frame, null)),
  end: () => {
    const { frame, length } = player;
    edit(frame + 1 < length ? withCut(partsShown(), frame + 1, LEFT_OUT) : partsShown(), frame);
  },
  remove: () => edit(withoutCut(partsShown(), place())),
  leave: () => edit(withPolicy(partsShown(), place(), isTrial(partsShown()[place()]) ? LEFT_OUT : null)),
  undo: () => !isBusy() && open?.past.length && keep(open.past.pop() ?? WHOLE),
  propose: () => propose(true),
  "much-earlier": () => moveStart((start) => player.after(start, -1)),
  earlier: () => moveStart((start) => start - 1),
  later: () => moveStart((start) => start + 1),
  "much-later": () => moveStart((start) => player.after(start, 1)),
  confirm: () => act(() => confirm(false)),
  finish: () => act(() => confirm(true)),
};

function connect() {
  for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
  player.clock.onTime = () => drawPosition(place(), player.frame, player.times);
  menu.onchange = () => show(recordings[menu.selectedIndex]);
  byId("timeline").onclick = ({ clientX }) => {
    const { left, width } = byId("timeline").getBoundingClientRect();
    player.clock.seek(((clientX - left) / width) * player.clock.duration);
  };
  // The name is for the trial on screen, so the video must not run on into the next.
  box.onfocus = () => player.clock.rest();
  byId("naming").onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim()) namePolicy(box.value.trim());
    box.value = "";
    stopWriting();
  };
  connectKeys({
    ...player.clock.keys,
    ...Object.fromEntries([..."123456789"].map((digit) => [digit, press(`policy-${digit}`)])),
    arrowup: press("previous"),
    arrowdown: press("next"),
    arrowleft: press("second-back"),
    arrowright: press("second-on"),
    ",": press("frame-back"),
    ".": press("frame-on"),
    c: press("add"),
    e: press("end"),
    delete: press("remove"),
    backspace: press("remove"),
    x: press("leave"),
    u: press("undo"),
    p: press("propose"),
    j: (event) => press(event.shiftKey ? "much-earlier" : "earlier")(),
    l: (event) => press(event.shiftKey ? "much-later" : "later")(),
    n: () => writeOn(box),
    enter: press("confirm"),
    f: press("finish"),
  });
}

async function begin() {
  recordings = (await ask("recordings"))?.recordings ?? [];
  if (!recordings.length) return say("status", "The sources have no video that could be split.");
  const drafted = recordings.map((one) => draftOf(one)?.names ?? []).sort((a, b) => b.length - a.length);
  const stored = recordings.flatMap((one) => one.stored ?? []).flatMap((part) => part.policy || []);
  names = [...new Set([...drafted.flat(), ...stored])];
  menu.append(...recordings.map((recording) => new Option("", recording.id)));
  byId("editor").hidden = byId("keys").hidden = false;
  show(recordings.find((one) => location.hash === `#${one.id}`) ?? recordings.find(isDue) ?? recordings[0]);
}

connect();
watchServer();
act(begin);
