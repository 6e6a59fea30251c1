// @ts-check
// What a saved chart says about itself, read from its marks, so that no chart can leave it out.
import { groups, policies } from "report/data.js";
import { state } from "report/state.js";

/** @import { Where } from "report/data.js" */

/**
 * The title names what all marks share, where the run has others. The note counts any policies left out.
 * @param {string} title
 * @param {{ about?: Where, where?: Where }[]} marks
 */
export function captionOf(title, marks) {
  const subjects = marks.map((mark) => mark.about ?? mark.where ?? {});
  /** @param {"benchmark" | "policy" | "task"} key */
  const shared = (key) => {
    const [first, ...others] = new Set(subjects.map((subject) => subject[key]));
    return !others.length && groups.some((group) => group.where[key] !== first) ? first : null;
  };
  const filter = [shared("policy"), shared("task"), shared("benchmark")].filter(Boolean).join(" · ");
  const benchmark = shared("benchmark") ?? state.scope;
  const all = policies.filter((policy) => !benchmark || policy.benchmark === benchmark);
  const shown = all.filter((policy) =>
    subjects.some((subject) => subject.benchmark === policy.benchmark && subject.policy === policy.model),
  );
  return {
    title: filter ? `${title}: ${filter}` : title,
    note: shown.length > 0 && shown.length < all.length ? `${shown.length} of ${all.length} policies.` : "",
  };
}
