// @ts-check
// A recording's parts, and the edits to them. Each edit returns new parts.

/** @import { Part } from "./cuts.d.ts" */

export const LEFT_OUT = "";
/** @type {Part[]} */
export const WHOLE = [{ start: 0, policy: null }];

/** @param {Part} part */
export const isTrial = (part) => part.policy !== LEFT_OUT;

/**
 * The place of the part that holds the frame.
 * @param {Part[]} parts
 * @param {number} frame
 */
export const placeOf = (parts, frame) => parts.findLastIndex((part) => part.start <= frame);

/**
 * @param {Part[]} parts
 * @param {number} place
 * @param {Part["policy"]} policy
 */
export const withPolicy = (parts, place, policy) => parts.with(place, { ...parts[place], policy });

/**
 * With a part that starts at the frame. A trial that starts there already stays as it is.
 * @param {Part[]} parts
 * @param {number} start
 * @param {Part["policy"]} policy
 */
export function withCut(parts, start, policy) {
  const place = placeOf(parts, start);
  if (parts[place].start !== start) return parts.toSpliced(place + 1, 0, { start, policy });
  return isTrial(parts[place]) ? parts : withPolicy(parts, place, policy);
}

/**
 * The part joins the one before it.
 * @param {Part[]} parts
 * @param {number} place
 */
export const withoutCut = (parts, place) => (place ? parts.toSpliced(place, 1) : parts);

/**
 * With a part's start as near to the frame as leaves every part a frame. What the first trial gives up is left out.
 * @param {Part[]} parts
 * @param {number} place
 * @param {number} frame
 * @param {number} length Of the recording.
 */
export function withStart(parts, place, frame, length) {
  const [part, before] = [parts[place], parts[place - 1]];
  const start = Math.min(frame, (parts[place + 1]?.start ?? length) - 1);
  if (!before) {
    const rest = parts.with(0, { ...part, start });
    return start > 0 && isTrial(part) ? [{ start: 0, policy: LEFT_OUT }, ...rest] : parts;
  }
  // Only a part that is left out may shrink to nothing.
  if (start <= before.start && !isTrial(before)) return parts.toSpliced(place - 1, 2, { ...part, start: before.start });
  return parts.with(place, { ...part, start: Math.max(start, before.start + 1) });
}
