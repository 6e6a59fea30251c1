// @ts-check
// Fill in the page, and again whenever a served run changes.
// First, as it must see the page before any other module has added to it.
import "report/markup.js";
import { showAlike } from "report/alike.js";
import { addChartSets } from "report/case-sets.js";
import { drawn, switchTheme } from "report/chart.js";
import { benchmarks } from "report/data.js";
import { $, element, fill, selectOrAll } from "report/dom.js";
import { showExplorer } from "report/explorer.js";
import { showFailures } from "report/failures.js";
import { follow } from "report/follow.js";
import { showLeaderboard } from "report/leaderboard.js";
import { showNotices } from "report/notices.js";
import { watchReader } from "report/place.js";
import { showPluginTables } from "report/plugin-tables.js";
import { showProgress } from "report/progress.js";
import { cleared, FILTERS, forgetWatchers, SELECTION, scrollToView, state, update, watch } from "report/state.js";
import { showTasks } from "report/tasks.js";
import { showVerdicts } from "report/verdicts.js";

function showContents() {
  const links = [...document.querySelectorAll("section[data-name]")].map((section) =>
    element("a", { href: `#${new URLSearchParams({ view: section.id })}` }, section.getAttribute("data-name")),
  );
  fill($("#contents"), links);
}

/**
 * What was chosen within one benchmark may mean nothing in another.
 * @param {string} scope
 */
const chooseScope = (scope) =>
  update({ scope, ...cleared(["failPolicy", "failTask", "charted", ...FILTERS, ...SELECTION]) });

function showScope() {
  const isOffered = benchmarks.length > 1 || Boolean(state.scope);
  fill($("#scope"), isOffered && selectOrAll("Benchmark", "All benchmarks", benchmarks, state.scope, chooseScope));
}

function showAll() {
  forgetWatchers();
  watch(["scope"], showScope);
  showVerdicts();
  showNotices();
  addChartSets();
  showPluginTables();
  showContents();
  if ($("#alike")) showAlike();
  // Charts are drawn in the order asked for, so a link into the explorer puts it first.
  const parts = [showLeaderboard, showTasks, ...($("#progress") ? [showProgress] : []), showFailures];
  for (const show of state.view === "explorer" ? [showExplorer, ...parts] : [...parts, showExplorer]) show();
}

$("#theme").onclick = switchTheme;
showAll();
scrollToView();
follow(showAll);
document.body.dataset.state = "interactive";

// The charts push the sections down as they appear; keep to the linked one unless the reader left.
const hasMoved = watchReader();
await drawn();
if (!hasMoved()) scrollToView();
document.body.dataset.state = "drawn";
