// Where rollouts fail: the mix of outcomes, how far failures got, and every event.
import { binOf } from "report/case-filter.js";
import { endedLike } from "report/case-sets.js";
import { drawChart } from "report/chart.js";
import { cases as allCases, endingOf, groups, policies, valueOf } from "report/data.js";
import { $, element, facts, fill, pageOf, pager, select, selectOrAll, span } from "report/dom.js";
import { chosenPolicies, inScope, meanOver, weightsOf } from "report/figures.js";
import { linkTo, state, update, watch } from "report/state.js";
import { keptPage, table } from "report/table.js";
import { counted, format, mean, percent, seconds, sorted } from "report/values.js";

const BARS_A_PAGE = 12;
const [FAILURES, RECOVERY] = [{ name: "Failures", color: "#e2998d" }, { name: "Mean recovery (DRR)", color: "#2f74c0" }];

/** The section's own filters, in the explorer's terms. */
const chosen = () => ({ benchmark: state.scope, policy: state.failPolicy, task: state.failTask });

const hasStages = () => allCases.some((one) => one.success === false && one.marks.stage != null);
const hasCurves = () => allCases.some((one) => one.curve);

function chosenCases() {
  const { policy, task } = chosen();
  const byPolicy = Map.groupBy(allCases.filter((one) => one.outcome !== "error"), (one) => one.group.policy);
  return inScope(policies)
    .filter((row) => !policy || row.model === policy)
    .flatMap((row) => byPolicy.get(row) ?? [])
    .filter((one) => !task || one.group.task === task);
}

function mix(bars, whereOf) {
  const present = new Map();
  const rows = bars.flatMap(([name, cases]) => {
    const weights = weightsOf(cases);
    const endings = cases.map((one, at) => ({ one, look: endingOf(one, !state.byCurve), weight: weights[at] }));
    const parts = [...Map.groupBy(endings, ({ look }) => look.name).values()];
    for (const [{ look }] of parts) if (!present.has(look.name)) present.set(look.name, look);
    const ordered = sorted(parts, ([{ look }]) => present.get(look.name).order);
    let before = 0;
    return ordered.map((part, place) => {
      const look = present.get(part[0].look.name);
      const share = part.reduce((sum, { weight }) => sum + weight, 0);
      before += share;
      return {
        row: name,
        low: before - share,
        high: Math.min(1, before),
        series: look.name,
        ink: look.ink,
        text: String(part.length),
        // A narrow part has no room for its count, so a saved figure has them all beside the bar.
        basis: place ? null : ordered.map(({ length }) => length).join(" + "),
        tip: `${name}\n${look.name}: ${part.length} of ${cases.length}`,
        where: { ...chosen(), ...whereOf(cases[0].group), ...endedLike(part[0].one, !state.byCurve) },
      };
    });
  });
  if (!rows.length) return { empty: "No rollout with an outcome matches." };
  const series = sorted([...present.values()], (look) => look.order);
  return { name: "failureMix", datasets: { rows }, series, subtitle: hasCurves() ? "By the label, or else by the judge." : "By the labels.", height: Math.max(28, 150 / Math.max(4, bars.length)) * bars.length };
}

function showMix(id, bars, whereOf, turnedTo) {
  const page = keptPage(id, bars.length, BARS_A_PAGE, turnedTo);
  fill($(`${id} .controls`), pager(bars.length, page, BARS_A_PAGE, (next) => showMix(id, bars, whereOf, next)));
  drawChart($(`${id} .chart`), (isWhole) => mix(isWhole ? bars : pageOf(bars, page, BARS_A_PAGE), whereOf));
}

function histogram(failures, meanPeak) {
  if (meanPeak == null) return { empty: "No rollout counts as a failure." };
  const bins = failures.length < 10 ? 5 : failures.length < 50 ? 10 : 20;
  const rows = [...Map.groupBy(failures, (one) => binOf(one, bins))].map(([bin, cases]) => {
    const [low, high] = [bin / bins, (bin + 1) / bins];
    const recoveries = cases.map((one) => valueOf(one, "DRR")).filter((value) => value != null);
    const value = mean(recoveries);
    return {
      low,
      high,
      value,
      middle: (low + high) / 2,
      count: cases.length,
      series: FAILURES.name,
      tip:
        `Max progress ${Math.round(100 * low)}–${Math.round(100 * high)}%: ${counted(cases.length, "failure")}` +
        (value == null ? "" : `\nMean recovery: ${percent(value)} (n = ${recoveries.length})`),
      where: { ...chosen(), outcome: "failure", bin: `${bin}/${bins}` },
    };
  });
  const datasets = {
    rows,
    recovery: rows.filter((row) => row.value != null).map((row) => ({ ...row, series: RECOVERY.name })),
    mean: [{ value: meanPeak, text: `mean ${percent(meanPeak)}` }],
  };
  return { name: "histogram", subtitle: "Progress is the judge’s.", datasets, series: [FAILURES, RECOVERY], height: 230 };
}

/** Where nothing was judged there are not zero failures, but no figure at all. */
function showUnjudged() {
  const { policy, task } = chosen();
  const lost = inScope(groups).filter((row) => (!policy || row.model === policy) && (!task || row.task === task));
  const failed = allCases.filter((one) => lost.includes(one.group));
  fill($("#histogram .facts"), facts([["Not judged", failed.length]]));
  drawChart($("#histogram .chart"), () => ({ empty: failed[0]?.error ?? "No rollout matches." }));
}

function showHistogram(failures) {
  const meanPeak = meanOver(failures, (one) => valueOf(one, "MP"));
  const dropped = failures.filter((one) => valueOf(one, "DRR") != null).length;
  const pairs = [
    ["Failures", failures.length],
    ["Mean max progress", percent(meanPeak)],
    ["With a drawdown", `${dropped}/${failures.length}`],
  ];
  fill($("#histogram .facts"), facts(pairs));
  drawChart($("#histogram .chart"), () => histogram(failures, meanPeak));
}

function eventTable(cases) {
  const events = cases.flatMap((one) => one.events.map((event) => ({ one, ...event })));
  const time = ({ one, point }) => one.clock?.[point];
  const link = (event) => linkTo({ ...event.one.group.where, case: event.one.key, point: event.point });
  const columns = [
    { label: "Event", value: (event) => event.kind, cell: (event) => span(`chip ${event.kind}`, event.kind) },
    {
      label: "Rollout",
      value: ({ one }) => `${one.id} ${one.group.policy.name} ${one.group.task}`,
      cell: (event) => [element("a", { href: link(event) }, event.one.id), " ", span("muted", `${event.one.group.policy.name} · ${event.one.group.task}`)],
    },
    {
      label: "At",
      className: "number",
      value: time,
      cell: (event) => (event.one.clock ? seconds(time(event)) : `sample ${event.point + 1}`),
    },
    { label: "Change", className: "number", value: (event) => event.change, cell: (event) => format(event.change, "points") },
  ];
  return table(columns, sorted(events, (event) => event.change), { title: "Stalls, drops and recoveries", pageSize: 7 });
}

function show() {
  const cases = chosenCases();
  const { policy, task } = chosen();
  fill(
    $("#failures .heading .controls"),
    hasStages() && hasCurves() && select("Failures", [["", "By stage"], ["1", "By the curve’s shape"]], state.byCurve ?? "", (byCurve) => update({ byCurve })),
    selectOrAll("Policy", "All policies", inScope(policies).map((row) => row.model), policy, (failPolicy) => update({ failPolicy })),
    selectOrAll("Task", "All tasks", inScope(groups).map((row) => row.task), task, (failTask) => update({ failTask })),
  );
  const failureRate = ([, members]) => mean(members.map((one) => Number(one.success === false)));
  const tasks = sorted([...Map.groupBy(cases, (one) => one.group.taskName)], failureRate, true);
  const wanted = new Set(policy ? policies : chosenPolicies());
  const byPolicy = Map.groupBy(cases.filter((one) => wanted.has(one.group.policy)), (one) => one.group.policy.name);
  showMix("#mix-by-policy", [...byPolicy], (group) => group.policy.where);
  showMix("#mix-by-task", tasks, ({ benchmark, task: name }) => ({ benchmark, task: name }));
  if ($("#events")) fill($("#events"), eventTable(cases));
  if (!$("#histogram")) return;
  const scored = cases.filter((one) => one.curve);
  if (scored.length) showHistogram(scored.filter((one) => one.success === false));
  else showUnjudged();
}

export const showFailures = () => watch(["scope", "charted", "failPolicy", "failTask", "byCurve"], show);
