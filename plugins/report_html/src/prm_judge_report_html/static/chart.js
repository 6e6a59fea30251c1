// Draw the specifications of _charts.py, keep them fitted to the page, and export them.
import { run } from "report/data.js";
import { $, button, download, element, fill } from "report/dom.js";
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

function showTooltip(_, event, __, text) {
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  const left = clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 20);
  const top = clamp(event.clientY + 16, 0, innerHeight - tooltip.offsetHeight - 4);
  tooltip.style.translate = `${left}px ${top}px`;
}
for (const kind of ["wheel", "click"]) addEventListener(kind, () => (tooltip.hidden = true), { passive: true });

/** The most room that the row labels take in a chart of this width. */
export const labelWidth = (width) => Math.min(300, width * 0.38);

// Vega keeps names as the keys of plain objects, where a few of them mean something else.
const asName = (value) => (typeof value === "string" && value in Object.prototype ? `${value}\u200b` : value);
const harmless = (row) => Object.fromEntries(Object.entries(row).map(([key, value]) => [key, asName(value)]));

async function buildView({ name, datasets, series = [], height, maxWidth, leastWidth = 0, subtitle, values: given, parameters }, room, themeName, title) {
  const width = Math.max(Math.min(room, maxWidth ?? room), title ? leastWidth : 0);
  const specification = run.drawing.charts[name];
  const config = run.drawing.themes[themeName];
  const longest = Math.max(1, ...series.map((one) => one.name.length));
  const values = {
    names: series.map((one) => one.name),
    legendColumns: Math.max(1, Math.floor((width - 60) / Math.min(320, 6.4 * longest + 36))),
    // A saved figure has its title, and grows to hold every name whole.
    labelWidth: title ? 0 : labelWidth(width),
    ink: config.text.color,
    shades: run.shades,
    ...given,
    ...parameters?.(width),
  };
  values.names = values.names.map(asName);
  const copies = Object.entries(datasets).map(([key, rows]) => [key, rows.map(harmless)]);
  const filled = {
    ...specification,
    width,
    height,
    ...(title ? { title: { text: title, subtitle }, padding: 14 } : { autosize: { type: "fit-x", contains: "padding" } }),
    background: null,
    config: { ...config, range: { category: series.map((one) => one.color) } },
    params: specification.params.map((p) => ({ ...p, value: values[p.name] ?? p.value })),
    datasets: { ...specification.datasets, ...Object.fromEntries(copies) },
  };
  const options = { renderer: "svg", actions: false, defaultStyle: false, tooltip: showTooltip };
  return (await vegaEmbed(element("div"), filled, options)).view;
}

/** A chart is one stop of the Tab key. The arrows move between its marks, and Enter opens one. */
function reachByKeyboard(canvas) {
  const marks = [...canvas.querySelectorAll("path")].filter((mark) => mark.__data__?.datum?.where);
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
    this.canvas = element("div", { className: "canvas" });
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
    const content = globalThis.vegaEmbed ? this.content(false) : { empty: run.chartProblem };
    this.buttons.hidden = Boolean(content.empty);
    if (content.empty) return fill(this.canvas, element("p", { className: "empty" }, content.empty));
    const view = await buildView(content, this.width, theme());
    view.addEventListener("click", (_, item) => {
      const where = item?.datum?.where;
      if (where) go(linkTo(where));
    });
    fill(this.canvas, view.container());
    reachByKeyboard(this.canvas);
    this.view = view;
    this.onDrawn?.();
  }

  /** Files are light on white, as papers are, whatever the page's theme. */
  async save(kind) {
    const { title } = this.container.dataset;
    const view = await buildView(this.content(true), Math.min(Math.max(this.width, 560), 760), "light", title);
    const href = await view.background("white").toImageURL(kind, kind === "png" ? 3 : 1);
    download(href, title, kind);
    view.finalize();
  }
}

/**
 * `content(isWhole)` gives the chart's `name`, `datasets`, `height`, and any `series`, `maxWidth`, `values` and
 * `parameters(width)`; or else `empty`, a sentence that says why there is no chart.
 * `isWhole` asks for every page of it, to be saved with its `subtitle` and `leastWidth`.
 * A click on a row with `where` opens those cases in the explorer.
 */
export function drawChart(container, content) {
  if (!chartIn.has(container)) chartIn.set(container, new Chart(container));
  const chart = chartIn.get(container);
  chart.content = content;
  chart.draw();
  return chart;
}
