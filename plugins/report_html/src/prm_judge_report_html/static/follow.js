// A served page follows its run folder.
import { run } from "report/data.js";
import { $ } from "report/dom.js";
import { player } from "report/player.js";

const EVERY_MS = 1500;

/** The address holds the page's state, so a reload loses nothing. It waits while the reader is busy. */
export async function follow() {
  while (run.version) {
    await new Promise((resume) => setTimeout(resume, EVERY_MS));
    if (document.hidden) continue;
    const reply = await fetch("version", { signal: AbortSignal.timeout(10_000) }).catch(() => null);
    $("#offline").hidden = Boolean(reply?.ok);
    const isBusy = player.isPlaying || document.activeElement.matches('input[type="search"], .naming input') || $('.naming[aria-busy="true"]');
    if (reply?.ok && (await reply.text()) !== run.version && !isBusy) return location.reload();
  }
}
