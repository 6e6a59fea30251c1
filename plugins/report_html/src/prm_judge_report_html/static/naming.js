// On a served page, one field gives a whole group of failures a reason. It labels none of them.
import { post } from "report/correction.js";
import { button, element, fill, span } from "report/dom.js";
import { record } from "report/state.js";
import { counted } from "report/values.js";

// The server takes 64 KiB at once, and a character may need three bytes.
const CHARACTERS_AT_ONCE = 12_000;
const LONGEST_REASON = 2000;

/** Each case goes with the reason on screen, so that the server can refuse to replace a newer one. */
function* batches(members) {
  let [batch, size] = [{}, 0];
  for (const { key, marks } of members) {
    batch[key] = marks.reason ?? "";
    size += key.length + batch[key].length + 6;
    if (size < CHARACTERS_AT_ONCE) continue;
    yield batch;
    [batch, size] = [{}, 0];
  }
  if (size) yield batch;
}

export function naming(members) {
  const named = members.filter((one) => one.marks.isGroupReason);
  const explained = members.filter((one) => one.marks.reason);
  const isAllExplained = explained.length === members.length;
  const field = element("input", { type: "text", required: true, maxLength: LONGEST_REASON, placeholder: "Why do these fail?", "aria-label": "Reason for the group" });
  field.setAttribute("list", "used-reasons");
  const [replaces, submit, problem] = [element("input", { type: "checkbox" }), element("button", { className: "primary" }), span("problem")];
  problem.role = "alert";
  const chosen = () => members.filter((one) => isAllExplained || replaces.checked || !one.marks.reason);
  replaces.onchange = () => {
    const { length } = chosen();
    const whom = length === 1 && members.length === 1 ? "it" : `${length < members.length ? "the other" : "all"} ${length}`;
    submit.textContent = isAllExplained ? `Replace ${length === 1 ? "its reason" : `all ${length} reasons`}` : `Name ${whom}`;
  };
  replaces.onchange();

  async function save(some, fields) {
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    try {
      for (const cases of batches(some)) await post("group", { cases, ...fields });
      record({ view: "alike" });
      location.reload();
    } catch (error) {
      fill(problem, error.message.startsWith("Not saved") ? error.message : `Not saved: ${error.message}`);
      form.ariaBusy = "false";
    }
  }

  const form = element(
    "form",
    { className: "naming" },
    field,
    submit,
    named.length > 0 && button("Undo the naming", () => save(named, { withdraw: true })),
    explained.length > 0 && !isAllExplained && element("label", {}, replaces, ` Also replace the ${counted(explained.length, "reason")} already given`),
    problem,
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    save(chosen(), { reason: field.value });
  };
  return form;
}
