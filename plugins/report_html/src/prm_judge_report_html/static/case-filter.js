// Which cases the explorer lists, and in what order.
import { cases, metricNamed, sets, valueOf } from "report/data.js";
import { matcher, sorted } from "report/values.js";

export const binOf = (one, bins) => Math.min(bins - 1, Math.floor(valueOf(one, "MP") * bins));

function hasOutcome(one, outcome) {
  if (outcome === "failure") return one.success === false;
  if (outcome === "unassisted") return one.success === false && !one.marks.isAssisted;
  if (outcome === "error") return one.error != null;
  if (outcome !== "disputed") return one.outcome === outcome;
  return one.label != null && one.call != null && one.call !== one.success;
}

/** `sort` is `id`, or a metric's name with `-` before it for highest first. */
function inOrder(found, sort = "") {
  if (sort === "id") return sorted(found, (one) => one.id);
  const name = sort.replace(/^-/, "");
  return metricNamed(name) ? sorted(found, (one) => valueOf(one, name), name !== sort) : found;
}

export function matchingCases({ scope, q, benchmark, policy, task, outcome, stage, reason, bin, reached, set, sort }) {
  const matches = matcher(q ?? "");
  const [place, bins] = (bin ?? "").split("/").map(Number);
  const found = cases.filter(
    (one) =>
      // A set is listed whole, as the link to it has counted it.
      (!scope || set || one.group.benchmark === scope) &&
      (!benchmark || one.group.benchmark === benchmark) &&
      (!policy || one.group.model === policy) &&
      (!task || one.group.task === task) &&
      (!outcome || hasOutcome(one, outcome)) &&
      (!stage || one.marks.stage === stage) &&
      (!reason || one.marks.reason === reason) &&
      (!bin || (one.curve && binOf(one, bins) === place)) &&
      (!reached || valueOf(one, `M${reached}`) === 1) &&
      (!set || sets.get(set)?.members.has(one)) &&
      (!q || matches([one.id, one.group.benchmark, one.group.model, one.group.task, one.instruction, one.marks.reason].join(" "))),
  );
  return inOrder(found, sort);
}
