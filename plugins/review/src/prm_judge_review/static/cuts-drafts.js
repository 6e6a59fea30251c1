// @ts-check
// Work that the server doesn't have yet, kept in the browser so that a reload loses none.

/** @import { Draft, Recording } from "./cuts.d.ts" */

/** @param {Recording} recording */
const keyOf = (recording) => `cuts ${recording.id}`;

/**
 * A draft lapses once other cuts are stored than those it began from.
 * @param {Recording} recording
 * @returns {Draft | null}
 */
export function draftOf(recording) {
  /** @type {Draft | null} */
  const draft = JSON.parse(localStorage.getItem(keyOf(recording)) ?? "null");
  return draft && JSON.stringify(draft.stored) === JSON.stringify(recording.stored) ? draft : null;
}

/**
 * @param {Recording} recording
 * @param {Omit<Draft, "stored">} draft
 */
export function keepDraft(recording, draft) {
  localStorage.setItem(keyOf(recording), JSON.stringify({ ...draft, stored: recording.stored }));
}

/** @param {Recording} recording */
export const dropDraft = (recording) => localStorage.removeItem(keyOf(recording));
