// Draw the specifications of _charts.py, keep them fitted to the page, and export them.
import { captionOf } from "report/caption.js";
import { run } from "report/data.js";
import { $, button, download, element, fill } from "report/dom.js";
import { LINE, rowRoom, widest, wrapped, wrappedApart } from "report/names.js";
import { go, linkTo } from "report/state.js";
import { clamp } from "report/values.js";

const tooltip = $("#tooltip");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const [charts, chartIn] = [new Set(), new WeakMap()];
let queue = Promise.resolve();

const theme = () => document.documentElement.dataset.theme ?? (systemIsDark.matches ? "dark" : "light");

export function switchTheme() {
  document.documentElement.dataset.theme = theme() === "dark" ? "light" : "dark";
  redrawAll();
}

function redrawAll() {
  for (const chart of charts) chart.draw();
}
systemIsDark.addEventListener("change", redrawAll);

/** Resolves when every chart asked for so far is on the page. */
export const drawn = () => queue;

const isStretched = (item) => item?.mark?.marktype === "line" || item?.mark?.marktype === "area";

/** The row under the pointer, for its tooltip and its link alike. A line or a band has many. */
function rowAt(view, event, item) {
  if (!isStretched(item)) return item?.datum;
  const x = event.clientX - view.container().querySelector("svg").getBoundingClientRect().left - view.padding().left - view.origin()[0];
  return item.mark.items.reduce((a, b) => (Math.abs(b.x - x) < Math.abs(a.x - x) ? b : a)).datum;
}

function showTooltip(event, text) {
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  const left = clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 20);
  const top = clamp(event.clientY + 16, 0, innerHeight - tooltip.offsetHeight - 4);
  tooltip.style.translate = `${left}px ${top}px`;
}
for (const kind of ["wheel", "click"]) addEventListener(kind, () => (tooltip.hidden = true), { passive: true });

// Vega keeps names as the keys of plain objects, where a few of them mean something else.
const asName = (value) => (typeof value === "string" && value in Object.prototype ? `${value}\u200b` : value);
const harmless = (row) => Object.fromEntries(Object.entries(row).map(([key, value]) => [key, asName(value)]));

/** The lines of the rows', columns' and series' names. A saved figure has every name whole. */
function namesOf({ datasets, series = [], columns }, room, width, isSaved) {
  const linesOf = (names, own, most) => wrappedApart(names.map(asName), own, isSaved ? Infinity : most);
  const rowLines = linesOf(datasets.rows.flatMap((row) => row.row ?? []), rowRoom(room), 3);
  const left = Math.max(60, widest(Object.values(rowLines).flat()) + 12);
  const legendLines = linesOf(series.map((one) => one.name), width - left - 30, 2);
  const columnLines = columns ? linesOf(columns.names, columns.room, columns.most) : {};
  return {
    rowLines,
    legendLines,
    columnLines,
    columnDepth: depthOf(columnLines) - LINE,
    labelTilt: columns?.tilt,
    legendColumns: Math.max(1, Math.floor((width - left) / (widest(Object.values(legendLines).flat()) + 36))),
  };
}

const depthOf = (texts) => LINE * Math.max(1, ...Object.values(texts).map((lines) => lines.length));

async function buildView(content, room, themeName, caption) {
  const { name, datasets, series = [], maxWidth, plotWidth, subtitle, values: given, parameters } = content;
  const width = plotWidth ?? Math.min(room, maxWidth ?? room);
  const specification = run.drawing.charts[name];
  const config = run.drawing.themes[themeName];
  const values = {
    names: series.map((one) => one.name),
    ...namesOf(content, room, width, Boolean(caption)),
    withCounts: Boolean(caption),
    ink: config.text.color,
    shades: run.shades,
    ...given,
    ...parameters?.(width),
  };
  values.names = values.names.map(asName);
  const height = Math.max(content.height, Object.keys(values.rowLines).length * (depthOf(values.rowLines) + 8));
  const title = caption && {
    text: wrapped(caption.title, 0.8 * room),
    subtitle: [subtitle, caption.note].filter(Boolean).flatMap((text) => wrapped(text, room)),
  };
  const copies = Object.entries(datasets).map(([key, rows]) => [key, rows.map(harmless)]);
  const filled = {
    ...specification,
    width,
    height,
    ...(title ? { title, padding: 14 } : plotWidth ? { padding: 0 } : { autosize: { type: "fit-x", contains: "padding" } }),
    background: null,
    config: { ...config, range: { category: series.map((one) => one.color) } },
    params: specification.params.map((p) => ({ ...p, value: values[p.name] ?? p.value })),
    datasets: { ...specification.datasets, ...Object.fromEntries(copies) },
  };
  const options = { renderer: "svg", actions: false, defaultStyle: false, tooltip() {} };
  return (await vegaEmbed(element("div"), filled, options)).view;
}

/** A chart is one stop of the Tab key. The arrows move between its marks, and Enter opens one. */
function reachByKeyboard(canvas) {
  const linked = [...canvas.querySelectorAll("path")].filter((mark) => mark.__data__?.datum?.where);
  // A line stands for its first row, whose point comes later and so takes its place.
  const marks = [...new Map(linked.map((mark) => [mark.__data__.datum.tip, mark])).values()];
  marks.forEach((mark, place) => {
    mark.tabIndex = place ? -1 : 0;
    mark.onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (step) marks.at((place + step) % marks.length).focus();
      else if (event.key === "Enter") go(linkTo(mark.__data__.datum.where));
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  });
}

class Chart {
  constructor(container) {
    this.container = container;
    this.canvas = element("div", { className: "canvas", onpointerleave: () => (tooltip.hidden = true) });
    const save = (kind) =>
      button(kind.toUpperCase(), () => this.save(kind), { title: `Save this chart as ${kind.toUpperCase()}` });
    this.buttons = element("div", { className: "export" }, save("svg"), save("png"));
    fill(container, this.canvas, this.buttons);
    new ResizeObserver(() => {
      if (this.width != null && container.clientWidth !== this.width) this.draw();
    }).observe(container);
  }

  /** One chart at a time, with a pause between, so that the page answers meanwhile. */
  draw() {
    if (this.waiting) return;
    this.waiting = true;
    queue = queue
      .then(() => new Promise((resume) => setTimeout(resume)))
      .then(() => this.render())
      .catch(reportError);
  }

  async render() {
    this.waiting = false;
    this.view?.finalize();
    this.view = null;
    this.width = this.container.clientWidth;
    // Off the page it holds no view. The observer draws it again if it comes back.
    if (!this.container.isConnected) return charts.delete(this);
    charts.add(this);
    const content = globalThis.vegaEmbed ? this.content(false, this.width) : { empty: run.chartProblem };
    this.buttons.hidden = Boolean(content.empty);
    if (content.empty) return fill(this.canvas, element("p", { className: "empty" }, content.empty));
    const view = await buildView(content, this.width, theme());
    view.addEventListener("pointermove", (event, item) => showTooltip(event, rowAt(view, event, item)?.tip));
    view.addEventListener("click", (event, item) => {
      const where = rowAt(view, event, item)?.where;
      if (where) go(linkTo(where));
    });
    fill(this.canvas, view.container());
    reachByKeyboard(this.canvas);
    this.view = view;
    this.onDrawn?.();
  }

  /** Files are light on white, as papers are, whatever the page's theme. */
  async save(kind) {
    const room = clamp(this.width, 560, 760);
    const content = this.content(true, room);
    const caption = captionOf(this.container.dataset.title, content.datasets.rows);
    const view = await buildView(content, room, "light", caption);
    const href = await view.background("white").toImageURL(kind, kind === "png" ? 3 : 1);
    download(href, caption.title, kind);
    view.finalize();
  }
}

/**
 * `content(isWhole, room)` gives the chart's `name`, `datasets`, `height`, and any `series`, `maxWidth`, `plotWidth`,
 * `values`, `parameters(width)` and `columns` (their `names`, with the `room` and `most` lines of each, and any
 * `tilt`); or else `empty`, a sentence that says why there is no chart.
 * `isWhole` asks for every page of it, to be saved with its `subtitle`.
 * A click on a row with `where` opens those cases in the explorer. A saved figure's title names the benchmark,
 * policy and task that the rows' `about`, or else their `where`, have in common.
 */
export function drawChart(container, content) {
  if (!chartIn.has(container)) chartIn.set(container, new Chart(container));
  const chart = chartIn.get(container);
  chart.content = content;
  chart.draw();
  return chart;
}
