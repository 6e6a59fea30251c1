// Beside the answer: each policy's success with its interval, and how it usually fails.
import { drawChart } from "report/chart.js";
import { OUTCOMES, cases, failurePoint, policies, run } from "report/data.js";
import { $, element, fill, span } from "report/dom.js";
import { SUCCESS, charted, figure, figureTip, inScope, successSubtitle } from "report/figures.js";
import { linkTo, state, update, watch } from "report/state.js";
import { counted, format, interval } from "report/values.js";

function progressChart(shown) {
  const rows = shown
    .filter((policy) => policy.progress)
    .map(({ progress, name, where }) => {
      const tip = `${name}\nFinal progress: ${format(progress.value, "fraction")}\n95% interval: ${interval(progress.low, progress.high, "fraction")}`;
      return { ...progress, basis: "", row: name, tip, where };
    });
  return { name: "success", datasets: { rows }, height: Math.max(70, 30 * rows.length), subtitle: "Final progress, by the judge alone, unchecked" };
}

function successChart(isWhole) {
  const shown = isWhole ? inScope(policies) : charted();
  if (shown.some((policy) => policy.progress)) return progressChart(shown);
  const rows = shown.map((policy) => ({
    ...figure(policy, SUCCESS),
    row: policy.name,
    tip: figureTip(policy.name, policy, SUCCESS),
    where: policy.where,
  }));
  if (!rows.some((row) => row.value != null)) return { empty: "No policy has a success rate yet." };
  return { name: "success", datasets: { rows }, height: Math.max(70, 30 * rows.length), subtitle: successSubtitle(shown) };
}

/** Shown only where the charts leave some policies out, or the reader has chosen. */
function showChooser() {
  const [all, shown] = [inScope(policies), charted()];
  const toggle = (policy) => {
    const chosen = all.filter((one) => shown.includes(one) !== (one === policy));
    update({ charted: chosen.map((one) => policies.indexOf(one)).join(",") });
  };
  const box = (policy) =>
    element(
      "label",
      {},
      element("input", { type: "checkbox", checked: shown.includes(policy), onchange: () => toggle(policy), "aria-label": policy.name }),
      policy.name,
    );
  $("#chooser").hidden = shown.length === all.length && !state.charted;
  fill($("#chooser"), element("summary", { "aria-label": "Choose policies" }, `The charts show ${shown.length} of ${all.length} policies. Choose…`), all.map(box));
}

function strip({ case: number, count, of, pictures }) {
  const one = cases[number];
  const frame = ([point, src]) => element("a", { href: linkTo({ case: one.key, point }), tabIndex: -1 }, element("img", { src, alt: "" }));
  const link = linkTo({ ...one.group.policy.where, outcome: one.outcome, case: one.key, point: failurePoint(one) });
  const kind = OUTCOMES.get(one.outcome).name.toLowerCase();
  return element(
    "figure",
    { className: "strip" },
    element("figcaption", {}, element("a", { href: link }, `${one.group.policy.name}: ${kind}`), span("muted", ` in ${count} of ${counted(of, "rollout")}`)),
    element("div", {}, pictures.map(frame)),
  );
}

export function showVerdicts() {
  watch(["scope", "charted"], showChooser);
  watch(["scope"], () => {
    for (const node of document.querySelectorAll("[data-benchmark]")) node.hidden = Boolean(state.scope) && node.dataset.benchmark !== state.scope;
    const benchmarks = [...new Set(policies.map((policy) => policy.where.benchmark))];
    for (const finding of document.querySelectorAll("#findings li")) {
      const named = benchmarks.filter((name) => finding.textContent.includes(name));
      finding.hidden = Boolean(state.scope) && named.length > 0 && !named.includes(state.scope);
    }
  });
  if (!$("#success")) return;
  watch(["scope", "charted"], () => drawChart($("#success .chart"), successChart));
  $("#strips").hidden = !run.strips.length;
  $("#strips").append(...run.strips.map(strip));
}
