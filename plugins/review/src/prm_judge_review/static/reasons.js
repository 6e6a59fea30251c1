// A failure's reason: one key for each that the run has, and a box for a new one.

import { byId, choice, press } from "./elements.js";
import { memory, remember } from "./memory.js";

const KEYS = [..."qwadghjlz"];
const box = byId("failure-reason");

/** A reason keeps its key for as long as it is offered, so that the hand can learn it. */
function placed(reasons) {
  const before = memory.reasons ?? [];
  const fresh = reasons.filter((reason) => !before.includes(reason));
  return KEYS.map((_, place) => (reasons.includes(before[place]) ? before[place] : fresh.shift()));
}

function markChosen() {
  for (const button of byId("reasons").children) button.ariaPressed = String(button.title === box.value);
}

export function showReasons(reasons, chosen) {
  remember({ reasons: placed(reasons) });
  box.value = chosen;
  const buttons = memory.reasons.flatMap((reason, place) => {
    if (!reason) return [];
    const button = Object.assign(choice(reason, KEYS[place]), { id: `reason-${KEYS[place]}`, title: reason });
    button.onclick = () => {
      box.value = box.value === reason ? "" : reason;
      box.dispatchEvent(new Event("input", { bubbles: true }));
    };
    return button;
  });
  byId("reasons").replaceChildren(...buttons);
  markChosen();
}

box.oninput = markChosen;
export const reasonKeys = {
  ...Object.fromEntries(KEYS.map((key) => [key, press(`reason-${key}`)])),
  y: () => box.select(),
};
