// @ts-check
// On a served page, one click corrects a rollout's label, and another takes that back.
import { run } from "report/data.js";
import { button, element, fill } from "report/dom.js";
import { refresh } from "report/follow.js";
import { reviewer } from "report/reviewer.js";

/** @import { Case } from "report/data.js" */

/** What the server said of the last correction. It outlasts the redrawing of its case. */
let said = { key: "", text: "", isProblem: false };
let isSaving = false;

/**
 * @param {string} path
 * @param {object} fields
 * @returns {Promise<{ note?: string }>}
 */
export async function post(path, fields) {
  const reply = await fetch(`review/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...reviewer(), ...fields }),
  }).catch(() => null);
  if (!reply) throw new Error("Not saved: the server does not answer.");
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** @param {string} key */
function answerTo(key) {
  if (said.key !== key || !said.text) return null;
  return element("span", { className: said.isProblem ? "problem" : "muted", style: "display: block" }, said.text);
}

/** @param {Case} one */
export function correction({ key, label, call, success, isCorrected }) {
  if (!run.reviewPages.includes("label")) return null;
  const status = element("span", { role: "status" }, answerTo(key));
  /** @type {(label: string) => (event: MouseEvent) => Promise<void>} */
  const give = (label) => async (event) => {
    // The second half of a double click would overrule whoever the first was told of.
    if (isSaving || event.detail > 1) return;
    isSaving = true;
    said = await post("correction", { key, label }).then(
      ({ note = "" }) => ({ key, text: note, isProblem: false }),
      (error) => ({ key, text: error.message, isProblem: true }),
    );
    isSaving = false;
    fill(status, answerTo(key));
    await refresh();
  };
  const isDoubted = call != null && call !== success && !isCorrected;
  return element(
    "span",
    { className: "controls" },
    ["success", "failure"].filter((other) => other !== label).map((other) => button(`It is a ${other}`, give(other))),
    label && isDoubted && button("Confirm the label", give(label)),
    isCorrected && button("Undo the correction", give("withdrawn")),
    element("a", { href: `label?${new URLSearchParams({ case: key })}` }, "Not a fair trial?"),
    status,
  );
}
