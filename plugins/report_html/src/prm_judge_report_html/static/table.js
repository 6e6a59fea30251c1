// A table that sorts, searches and pages.
import { button, download, element, fill, pageOf, pager, searchBox } from "report/dom.js";
import { clamp, matcher, sorted } from "report/values.js";

const SEARCHABLE_ABOVE = 10;

// What the reader did with a table or a pager outlasts a change of the data.
const [pages, settings] = [new Map(), new Map()];

/** The page that was last turned to under this name, as far as there still is one. */
export function keptPage(name, total, size, turnedTo) {
  if (turnedTo != null) pages.set(name, turnedTo);
  return clamp(pages.get(name) ?? 0, 0, Math.max(0, Math.ceil(total / size) - 1));
}

/**
 * A column has a `label` and `value(row)`, and may have `cell(row)`, a `title`, a `className`,
 * and `descending` as its first order. `sectionOf(row)` keeps rows together under headings.
 * With a `title`, the whole table can be copied or saved; a column's `copied` pairs then replace it.
 * @param {{ title?: string, pageSize?: number, sectionOf?: Function }} [options]
 */
export function table(columns, rows, options = {}) {
  const { title, pageSize = 25, sectionOf } = options;
  const [body, foot] = [element("tbody"), element("div")];
  const texts = columns.filter((column) => column.className !== "number");
  const nameOf = (column) => [column.label].flat()[0];
  if (!settings.has(title)) settings.set(title, { query: "" });
  const kept = settings.get(title);

  function ordered() {
    const column = columns.find((one) => nameOf(one) === kept.by);
    if (!column) return rows;
    const byValue = sorted(rows, column.value, kept.descending);
    return sectionOf ? sorted(byValue, sectionOf) : byValue;
  }

  function show(turnedTo) {
    columns.forEach((column, place) => {
      headers[place].ariaSort = nameOf(column) !== kept.by ? null : kept.descending ? "descending" : "ascending";
    });
    const matches = matcher(kept.query);
    const textOf = (row) => [sectionOf?.(row), ...texts.map((column) => column.value(row))].join(" ");
    const found = kept.query ? ordered().filter((row) => matches(textOf(row))) : ordered();
    const page = keptPage(title, found.length, pageSize, turnedTo);
    const shown = pageOf(found, page, pageSize);
    const lines = shown.map((row, place) => [
      sectionOf && (!place || sectionOf(row) !== sectionOf(shown[place - 1])) && heading(sectionOf(row)),
      element("tr", {}, columns.map(({ className, cell, value }) => element("td", { className }, (cell ?? value)(row)))),
    ]);
    fill(body, shown.length ? lines : heading("Nothing to show."));
    fill(foot, pager(found.length, page, pageSize, show));
  }

  const heading = (text) =>
    element("tr", { className: "section" }, element("th", { colSpan: columns.length }, element("span", {}, text)));

  function sortBy(column) {
    kept.descending = kept.by === nameOf(column) ? !kept.descending : Boolean(column.descending);
    kept.by = nameOf(column);
    show(0);
  }

  const headers = columns.map((column) => {
    const header = element("th", { scope: "col", className: column.className, title: column.title });
    return fill(header, button(column.label, () => sortBy(column)));
  });
  const search = searchBox("Search", (text) => {
    kept.query = text;
    show(0);
  });
  search.value = kept.query;
  show();
  const head = element("thead", {}, element("tr", {}, headers));
  return element(
    "div",
    { className: "table" },
    title && exportButtons(title, () => grid(columns, ordered(), sectionOf)),
    (rows.length > SEARCHABLE_ABOVE || kept.query) && search,
    element("div", { className: "scroller" }, element("table", {}, head, body)),
    foot,
  );
}

function grid(columns, rows, sectionOf) {
  const pairs = [...(sectionOf ? [["Benchmark", sectionOf]] : []), ...columns.flatMap((one) => one.copied ?? [[one.label, one.value]])];
  // A spreadsheet would run text that starts like a formula.
  const inert = (value) => (typeof value === "string" ? value.replace(/^(?=\s*[=+\-@])/, "'") : (value ?? ""));
  return [pairs.map(([label]) => inert(label)), ...rows.map((row) => pairs.map(([, value]) => inert(value(row))))];
}

function exportButtons(title, cells) {
  const text = (separator, lines) => lines.map((line) => line.map((cell) => (/[",\t\r\n]/.test(cell) ? `"${String(cell).replaceAll('"', '""')}"` : cell)).join(separator)).join("\n");
  const copy = () => navigator.clipboard.writeText(text("\t", [[title], ...cells()]));
  const save = () => download(URL.createObjectURL(new Blob(["\ufeff", text(",", cells())], { type: "text/csv" })), title, "csv");
  return element(
    "div",
    { className: "export" },
    navigator.clipboard && button("Copy", copy, { "aria-label": `Copy ${title}` }),
    button("CSV", save, { "aria-label": `Save ${title} as CSV` }),
  );
}
