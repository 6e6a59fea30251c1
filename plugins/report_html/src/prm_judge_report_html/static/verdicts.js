// Beside the answer: each policy's deciding figure with its interval, and how it usually fails.
import { drawChart } from "report/chart.js";
import { OUTCOMES, cases, failureMoment, policies, run, stageName } from "report/data.js";
import { $, element, fill, span } from "report/dom.js";
import { charted, deciding, figure, figureTip, inScope, sourceSubtitle } from "report/figures.js";
import { linkTo, state, update, watch } from "report/state.js";
import { storedFrames } from "report/strip.js";
import { counted } from "report/values.js";

function measureChart() {
  const shown = charted();
  const measure = deciding(inScope(policies));
  const rows = shown.map((policy) => ({
    ...figure(policy, measure),
    row: policy.name,
    tip: figureTip(policy.name, policy, measure),
    where: policy.where,
  }));
  if (!rows.some((row) => row.value != null)) return { empty: `No policy has a figure for ${measure.label.toLowerCase()} yet.` };
  const most = measure.unit === "s" ? Math.max(...rows.map((row) => row.high ?? row.value ?? 0)) : 1;
  const values = { unit: measure.unit, most, across: `${measure.label} ${measure.arrow}, with its 95% interval` };
  return { name: "success", datasets: { rows }, values, height: Math.max(70, 30 * rows.length), subtitle: sourceSubtitle(shown, measure) };
}

function showMeasure() {
  $("#success h3").textContent = $("#success .chart").dataset.title = `${deciding(inScope(policies)).label} of each policy`;
  drawChart($("#success .chart"), measureChart);
}

/** Shown only where the charts leave some policies out, or the reader has chosen. */
function showChooser() {
  const [all, shown] = [inScope(policies), charted()];
  const toggle = (policy) => {
    const chosen = all.filter((one) => shown.includes(one) !== (one === policy));
    update({ charted: chosen.map((one) => encodeURIComponent(one.name)).join(",") });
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

function strip({ case: number, by, count, of, of_labelled, unlabelled, pictures }) {
  const one = cases[number];
  const { reason, stage } = one.marks;
  const alike = { reason: { outcome: "failure", reason }, stage: { outcome: "failure", stage }, outcome: { outcome: one.outcome } }[by];
  const link = linkTo({ ...one.group.policy.where, ...alike, case: one.key, ...failureMoment(one) });
  const name = by === "stage" ? stageName(stage) : OUTCOMES.get(one.outcome).name;
  const kind = by === "reason" ? `“${reason}”` : name.replace(/^./, (letter) => letter.toLowerCase());
  const whose = unlabelled ? `, ${unlabelled < count ? `${unlabelled} of them ` : ""}${by === "reason" ? "failed " : ""}by the judge` : "";
  return element(
    "figure",
    { className: "strip" },
    element("figcaption", {}, element("a", { href: link }, `${one.group.policy.name}: ${kind}`), span("muted", ` in ${count} of ${counted(of, of_labelled ? "labelled rollout" : "rollout")}${whose}`)),
    storedFrames(one, pictures),
  );
}

function showStrips() {
  const shown = run.strips.filter((one) => inScope([cases[one.case].group]).length);
  $("#strips").hidden = !shown.length;
  fill($("#strips"), $("#strips h3"), shown.map(strip));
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
  watch(["scope", "charted"], showMeasure);
  watch(["scope"], showStrips);
}
