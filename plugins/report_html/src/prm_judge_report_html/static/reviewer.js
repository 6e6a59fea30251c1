// @ts-check
// Who reviews in this browser, on the report and on the blind pages alike.

const MADE_UP = /^reviewer \d+$/;

/** The fields by which a request names them. */
export function reviewer() {
  localStorage.reviewer ||= `reviewer ${crypto.getRandomValues(new Uint16Array(1))[0]}`;
  const name = String(localStorage.reviewer);
  return { reviewer: name, formerly: localStorage.getItem(`formerly ${name}`) ?? "" };
}

/**
 * A name in place of a made-up one is the same person's. In place of a typed one, it is the next person's.
 * @param {string} name
 */
export function rename(name) {
  const old = reviewer().reviewer;
  if (MADE_UP.test(old) && name !== old) localStorage.setItem(`formerly ${name}`, old);
  localStorage.reviewer = name;
}
