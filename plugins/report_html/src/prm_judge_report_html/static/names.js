// @ts-check
// Fit names into a chart's room, so that no two of them read alike.
import { run } from "report/data.js";

/** The height of a line of a chart's text. */
export const LINE = 13;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
/** @type {Map<string, number>} */
const letterWidths = new Map();

/** @param {string} letter */
function letterWidth(letter) {
  if (!letterWidths.has(letter)) {
    ruler.font = `12px ${run.drawing.themes.light.font}`;
    letterWidths.set(letter, ruler.measureText(letter).width);
  }
  return letterWidths.get(letter) ?? 0;
}

/** @param {string} text */
const textWidth = (text) => [...text].reduce((sum, letter) => sum + letterWidth(letter), 0);

/** @param {string[]} texts */
export const widest = (texts) => Math.ceil(texts.reduce((most, text) => Math.max(most, textWidth(text)), 0));

/**
 * The first letters that fit, and at least one.
 * @param {string[]} letters
 * @param {number} room
 */
function fitting(letters, room) {
  let used = 0;
  const end = letters.findIndex((letter) => {
    used += letterWidth(letter);
    return used > room;
  });
  return end < 0 ? letters : letters.slice(0, Math.max(1, end));
}

/**
 * Lines that fit. Beyond `most` of them the text loses its middle, as names often differ only at the end.
 * @param {string} text
 * @param {number} room
 */
export function wrapped(text, room, most = Infinity) {
  const lines = [];
  let rest = [...text.replace(/\s+/g, " ").trim()];
  for (let fits = fitting(rest, room); fits.length < rest.length; fits = fitting(rest, room)) {
    if (lines.length === most - 1) {
      const end = fitting(rest.reverse(), room - letterWidth("…")).reverse();
      return [...lines, `…${end.join("")}`];
    }
    const cut = fits.findLastIndex((letter) => " _-/".includes(letter)) + 1 || fits.length;
    lines.push(rest.slice(0, cut).join(""));
    rest = rest.slice(cut);
  }
  return [...lines, rest.join("")];
}

/**
 * Each name's lines, and more than `most` of them if that is what it takes to tell the names apart.
 * @param {string[]} names
 * @param {number} room
 * @param {number} most
 * @returns {Record<string, string[]>}
 */
export function wrappedApart(names, room, most) {
  /** @param {string[][]} texts */
  const distinct = (texts) => new Set(texts.map((lines) => lines.join(""))).size;
  const unique = [...new Set(names)];
  const texts = unique.map((name) => wrapped(name, room, most));
  if (distinct(texts) < distinct(unique.map((name) => wrapped(name, room)))) return wrappedApart(names, room, most + 1);
  return Object.fromEntries(unique.map((name, place) => [name, texts[place]]));
}

/**
 * The most room that the rows' names take in a chart of this width.
 * @param {number} width
 */
export const rowRoom = (width) => Math.min(300, width * 0.42);
