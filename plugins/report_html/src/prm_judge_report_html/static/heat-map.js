// @ts-check
// Lay out a heat map so that every figure and name can be read, however narrow the room.
import { rowRoom, widest } from "report/names.js";
import { clamp } from "report/values.js";

/** @typedef {{ row: string, column: string, text: string }} Cell */

const [GAP, LEAST_HEADING, WIDEST_CELL] = [12, 68, 200];

/**
 * What is in brackets may go below the figure.
 * @param {Cell} cell
 */
const linesOf = ({ text }) => text.split(/ (?=\()/);

/**
 * @param {Cell[]} cells
 * @param {number} room
 */
function measured(cells, room) {
  const [rows, columns] = [cells.map((cell) => cell.row), cells.map((cell) => cell.column)].map((all) => [
    ...new Set(all),
  ]);
  const left = Math.min(widest(rows), rowRoom(room)) + GAP;
  const least = Math.max(widest(cells.flatMap(linesOf)), Math.min(widest(columns), LEAST_HEADING)) + GAP;
  return { cells, rows, columns, left, least, needed: left + least * columns.length };
}

/**
 * A chart's content. If the columns don't fit, they change places with the rows where that helps,
 * and otherwise the chart scrolls.
 * @param {Cell[]} given One for each row and column, in their order.
 * @param {number} room
 */
export function heatMap(given, room) {
  const upright = measured(given, room);
  const swapped = given.map((cell) => ({ ...cell, row: cell.column, column: cell.row }));
  const turned = measured(swapped, room);
  const { cells, rows, columns, left, least } = upright.needed > Math.max(room, turned.needed) ? turned : upright;
  const width = clamp((room - left) / columns.length, least, Math.max(least, WIDEST_CELL));
  const isRoomy = widest(cells.map((cell) => cell.text)) + GAP <= width;
  return {
    name: "heatMap",
    datasets: { rows: isRoomy ? cells : cells.map((cell) => ({ ...cell, text: linesOf(cell) })) },
    plotWidth: width * columns.length,
    height: (rows.length <= 6 ? 44 : isRoomy ? 30 : 36) * rows.length,
    columns: { names: columns, room: width - GAP / 2, most: 4 },
    parameters: () => ({ names: columns }),
  };
}
