// @ts-check
// On a served page, one field gives a whole group of failures a reason. It labels none of them.
import { post } from "report/correction.js";
import { button, element, fill, span } from "report/dom.js";
import { refresh } from "report/follow.js";
import { counted } from "report/values.js";

/** @import { Case } from "report/data.js" */

// The server takes 64 KiB at once, and a character may need three bytes.
const CHARACTERS_AT_ONCE = 12_000;
const LONGEST_REASON = 2000;

/**
 * Each case goes with the reason on screen, so that the server can refuse to replace a newer one.
 * @param {Case[]} members
 */
function* batches(members) {
  /** @type {Record<string, string>} */
  let batch = {};
  let size = 0;
  for (const { key, marks } of members) {
    batch[key] = marks.reason ?? "";
    size += key.length + batch[key].length + 6;
    if (size < CHARACTERS_AT_ONCE) continue;
    yield batch;
    [batch, size] = [{}, 0];
  }
  if (size) yield batch;
}

class Naming {
  /** @type {Case[]} */
  members = [];
  field = element("input", {
    type: "text",
    required: true,
    maxLength: LONGEST_REASON,
    placeholder: "Why do these fail?",
    "aria-label": "Reason for the group",
  });
  replaces = element("input", { type: "checkbox", onchange: () => this.show() });
  problem = Object.assign(span("problem"), { role: "alert" });
  form = element("form", { className: "naming" });

  constructor() {
    this.field.setAttribute("list", "used-reasons");
    this.form.onsubmit = (/** @type {SubmitEvent} */ event) => {
      event.preventDefault();
      this.save(this.chosen, { reason: this.field.value });
    };
  }

  get chosen() {
    const unexplained = this.members.filter((one) => !one.marks.reason);
    return unexplained.length && !this.replaces.checked ? unexplained : this.members;
  }

  show() {
    const { members } = this;
    const named = members.filter((one) => one.marks.isGroupReason);
    const explained = members.filter((one) => one.marks.reason).length;
    const { length } = this.chosen;
    const whom = members.length === 1 ? "it" : `${length < members.length ? "the other" : "all"} ${length}`;
    const replacing = `Replace ${length === 1 ? "its reason" : `all ${length} reasons`}`;
    const also = ` Also replace the ${counted(explained, "reason")} already given`;
    this.replaces.ariaLabel = also.trim();
    return fill(
      this.form,
      this.field,
      element("button", { className: "primary" }, explained === members.length ? replacing : `Name ${whom}`),
      named.length > 0 && button("Undo the naming", () => this.save(named, { withdraw: true })),
      explained > 0 && explained < members.length && element("label", {}, this.replaces, also),
      this.problem,
    );
  }

  /**
   * @param {Case[]} members
   * @param {{reason: string} | {withdraw: true}} fields
   */
  async save(members, fields) {
    if (this.form.ariaBusy === "true") return;
    this.form.ariaBusy = "true";
    fill(this.problem);
    try {
      for (const cases of batches(members)) await post("group", { cases, ...fields });
      this.form.reset();
    } catch (error) {
      const why = error instanceof Error ? error.message : String(error);
      fill(this.problem, why.startsWith("Not saved") ? why : `Not saved: ${why}`);
    }
    await refresh();
    this.form.ariaBusy = "false";
  }
}

/** @type {Map<string, Naming>} By the key of a group's most typical case. */
const namings = new Map();

/**
 * Groups change as the run does. A form, with what is typed in it, goes where its typical case went.
 * @param {Case[]} members The most typical first.
 */
export function naming(members) {
  const { key } = members.find((one) => namings.has(one.key)) ?? members[0];
  const own = namings.get(key) ?? new Naming();
  namings.delete(key);
  namings.set(members[0].key, own);
  own.members = members;
  return own.show();
}
