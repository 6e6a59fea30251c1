// The moments at which a rollout reached its stages: a list of {place, seconds}, in order.
// `seconds` are those of the video as played, or of the episode if the moment `isStored`.
//
// A digit is an answer, unless it goes on counting 1, 2, 3… along with the running video. Even then
// a lone 1 may have been meant as an answer, so its moment is dropped.

import { isRunning, secondShown } from "./player.js";

export const furthest = (moments) => moments.at(-1)?.place ?? 0;

/** The moments with one for this digit, or null if the digit is an answer. */
export function counted(moments, place) {
  const isNext = place === furthest(moments) + 1 && isRunning();
  if (!isNext || secondShown() <= (moments.at(-1)?.seconds ?? -1)) return null;
  return [...moments, { place, seconds: secondShown() }];
}

/** Those that are beyond doubt, for a rollout that ends at this stage. */
export function certain(moments, place) {
  const isLone = moments.length === 1 && !moments[0].isStored && !moments[0].isCertain;
  return isLone ? [] : moments.filter((moment) => moment.place <= place).map((moment) => ({ ...moment, isCertain: true }));
}

/** With the last stage reached in the frame on screen. */
export function succeedingNow(moments, last) {
  const earlier = certain(moments, last - 1).filter(({ seconds }) => seconds <= secondShown());
  return [...earlier, { place: last, seconds: secondShown(), isCertain: true }];
}

export function storedMoments(stageTimes, stages) {
  const moments = Object.entries(stageTimes ?? {}).map(([stage, seconds]) => ({ place: stages.indexOf(stage) + 1, seconds, isStored: true }));
  return moments.filter(({ place }) => place).sort((a, b) => a.place - b.place);
}

/** As the server takes them. */
export function momentFields(moments, stages) {
  const named = (some) => Object.fromEntries(some.map(({ place, seconds }) => [stages[place - 1], seconds]));
  return {
    stage_times: named(moments.filter(({ isStored }) => isStored)),
    moments: named(moments.filter(({ isStored }) => !isStored)),
  };
}
