// Draw the specifications of _charts.py, keep them fitted to the page, and export them.
import { run } from "report/data.js";
import { $, button, element, fill } from "report/dom.js";
import { go, linkTo } from "report/state.js";
import { clamp } from "report/values.js";

const tooltip = $("#tooltip");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const charts = new Map();
let queue = Promise.resolve();

const theme = () => document.documentElement.dataset.theme ?? (systemIsDark.matches ? "dark" : "light");

export function switchTheme() {
  document.documentElement.dataset.theme = theme() === "dark" ? "light" : "dark";
  redrawAll();
}

function redrawAll() {
  for (const chart of charts.values()) chart.draw();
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

async function buildView({ name, datasets, series = [], height, maxWidth, values: given, parameters }, room, themeName) {
  const width = Math.min(room, maxWidth ?? room);
  const specification = run.drawing.charts[name];
  const config = run.drawing.themes[themeName];
  const longest = Math.max(1, ...series.map((one) => one.name.length));
  const values = {
    names: series.map((one) => one.name),
    legendColumns: Math.max(1, Math.floor((width - 60) / Math.min(320, 6.4 * longest + 36))),
    labelWidth: labelWidth(width),
    ink: config.text.color,
    ...given,
    ...parameters?.(width),
  };
  const copies = Object.entries(datasets).map(([key, rows]) => [key, rows.map((row) => ({ ...row }))]);
  const filled = {
    ...specification,
    width,
    height,
    autosize: { type: "fit-x", contains: "padding" },
    background: null,
    config: { ...config, range: { category: series.map((one) => one.color) } },
    params: specification.params.map((p) => ({ ...p, value: values[p.name] ?? p.value })),
    datasets: { ...specification.datasets, ...Object.fromEntries(copies) },
  };
  const options = { renderer: "svg", actions: false, defaultStyle: false, tooltip: showTooltip };
  return (await vegaEmbed(element("div"), filled, options)).view;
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
      if (this.view && container.clientWidth !== this.width) this.draw();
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
    const content = this.content();
    this.buttons.hidden = Boolean(content.empty);
    if (content.empty) return fill(this.canvas, element("p", { className: "empty" }, content.empty));
    const view = await buildView(content, this.width, theme());
    view.addEventListener("click", (_, item) => {
      const where = item?.datum?.where;
      if (where) go(linkTo(where));
    });
    fill(this.canvas, view.container());
    this.view = view;
    this.onDrawn?.();
  }

  /** Files are light on white, as papers are, whatever the page's theme. */
  async save(kind) {
    const view = await buildView(this.content(), Math.max(this.width, 560), "light");
    const href = await view.background("white").toImageURL(kind, kind === "png" ? 3 : 1);
    const name = this.container.dataset.title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
    element("a", { href, download: `${name}.${kind}` }).click();
    view.finalize();
  }
}

/**
 * `content()` gives the chart's `name`, `datasets`, `height`, and any `series`, `maxWidth`, `values` and
 * `parameters(width)`; or else `empty`, a sentence that says why there is no chart.
 * A click on a row with `where` opens those cases in the explorer.
 */
export function drawChart(container, content) {
  if (!charts.has(container)) charts.set(container, new Chart(container));
  const chart = charts.get(container);
  chart.content = content;
  chart.draw();
  return chart;
}
