// Fill in the page.
import { showAlike } from "report/alike.js";
import { drawn, switchTheme } from "report/chart.js";
import { benchmarks } from "report/data.js";
import { $, element, fill, selectOrAll } from "report/dom.js";
import { showExplorer } from "report/explorer.js";
import { showFailures } from "report/failures.js";
import { follow } from "report/follow.js";
import { showLeaderboard } from "report/leaderboard.js";
import { showNotices } from "report/notices.js";
import { showPluginTables } from "report/plugin-tables.js";
import { showProgress } from "report/progress.js";
import { cleared, scrollToView, state, update, watch } from "report/state.js";
import { showTasks } from "report/tasks.js";
import { showVerdicts } from "report/verdicts.js";

function showContents() {
  const link = ({ id, dataset }) => element("a", { href: `#${new URLSearchParams({ view: id })}` }, dataset.name);
  fill($("#contents"), Array.from(document.querySelectorAll("section[data-name]"), link));
}

function showScope() {
  fill($("#scope"), selectOrAll("Benchmark", "All benchmarks", benchmarks, state.scope, (scope) => update({ scope, ...cleared(["failPolicy", "failTask", "charted"]) })));
}

$("#theme").onclick = switchTheme;
if (benchmarks.length > 1) watch(["scope"], showScope);
showVerdicts();
showNotices();
showPluginTables();
showContents();
if ($("#alike")) showAlike();
// Charts are drawn in the order asked for, so a link into the explorer puts it first.
const parts = [showLeaderboard, showTasks, ...($("#progress") ? [showProgress] : []), showFailures];
for (const show of state.view === "explorer" ? [showExplorer, ...parts] : [...parts, showExplorer]) show();
scrollToView();
follow();
document.body.dataset.state = "interactive";

// The charts push the sections down as they appear; keep to the linked one unless the reader left.
let hasMoved = false;
for (const kind of ["wheel", "pointerdown", "keydown"]) addEventListener(kind, () => (hasMoved = true), { once: true });
await drawn();
if (!hasMoved) scrollToView();
document.body.dataset.state = "drawn";
