// On a served page, one click corrects a rollout's label, and another takes that back.
import { run } from "report/data.js";
import { button, element, fill, span } from "report/dom.js";

export async function post(path, fields) {
  const body = JSON.stringify({ reviewer: localStorage.reviewer ?? "", ...fields });
  const reply = await fetch(`review/${path}`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

export function correction(one) {
  if (!run.reviewPages.includes("label")) return null;
  const problem = span("problem", "");
  const give = (label) => async () => {
    try {
      await post("label", { id: (await post("label/case", { key: one.key })).id, label });
      location.reload();
    } catch (error) {
      fill(problem, `Not saved: ${error.message}`);
    }
  };
  return element(
    "span",
    { className: "controls" },
    ["success", "failure"].filter((label) => label !== one.label).map((label) => button(`It is a ${label}`, give(label))),
    one.isCorrected && button("Undo the correction", give("withdrawn")),
    element("a", { href: `label?${new URLSearchParams({ case: one.key })}` }, "Not a fair trial?"),
    problem,
  );
}
