// @ts-check
// A mark opens exactly the rollouts that it counts. Where the explorer's filters can't say which, a set does.
import { matchingCases } from "report/case-filter.js";
import { addSet, cases, endingOf, sets } from "report/data.js";

/** @import { Case, Where } from "report/data.js" */

const WITH_CURVE = "with_curve";

/**
 * @param {string} name
 * @param {boolean} byStage
 */
const setName = (name, byStage) => `${byStage ? "ending" : "shape"}.${name}`;

/** To be called before the explorer reads the address, which may name one of them. */
export function addChartSets() {
  const scored = cases.filter((one) => one.curve);
  if (scored.length < cases.length) addSet(WITH_CURVE, "With a curve", scored);
  const failures = cases.filter((one) => one.success === false);
  for (const byStage of [true, false]) {
    for (const [name, members] of Map.groupBy(failures, (one) => endingOf(one, byStage).name)) {
      const listed = matchingCases(
        /** @type {Parameters<typeof matchingCases>[0]} */ (endingOf(members[0], byStage).where),
      );
      if (listed.length !== members.length) addSet(setName(name, byStage), name, members);
    }
  }
}

/**
 * Picks the rollouts that ended as this one did.
 * @param {Case} one
 * @param {boolean} byStage
 * @returns {Where}
 */
export function endedLike(one, byStage) {
  const { name, where } = endingOf(one, byStage);
  return sets.has(setName(name, byStage)) ? { set: setName(name, byStage) } : where;
}

/** @returns {Where} */
export const withCurve = () => (sets.has(WITH_CURVE) ? { set: WITH_CURVE } : {});
