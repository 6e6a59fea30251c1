import { act, bindKeys, byId, count, post, press, say, showOffer } from "./page.js";

const ballot = byId("ballot");
let offer;

function notes({ tally, id, same_start }) {
  return [
    id && !same_start && "These rollouts have no trial, so they may start from different states.",
    id && tally.compared === tally.pairs && "Every pair has a vote. Further votes repeat pairs.",
    tally.unplayable && `Left out for want of a playable video: ${count(tally.unplayable, "case")}.`,
  ];
}

async function next(fields) {
  offer = await post("vote/next", fields);
  const { votes, compared, pairs } = offer.tally;
  say("tally", `${count(votes, "vote")} · ${compared} of ${count(pairs, "pair")} compared`);
  say("note", notes(offer).filter(Boolean).join(" "));
  say(
    "done",
    offer.id
      ? ""
      : "Nothing to compare. A vote needs local videos of two policies with the same benchmark, " +
          "task and trial.",
  );
  ballot.reset();
  await showOffer(offer, ["A", "B"]);
}

const pick = (winner) => () => {
  ballot.winner.value = winner;
  byId("reason").focus();
};

ballot.onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    await post("vote", { id: offer.id, winner: ballot.winner.value, reason: byId("reason").value });
    await next();
  });
};
for (const radio of ballot.winner) {
  // Only after a real click: arrow keys move between the choices.
  radio.parentElement.onclick = (event) => event.detail && setTimeout(pick(radio.value));
}
byId("skip").onclick = () => act(() => next({ skip: offer.id }));
bindKeys({ a: pick("a"), b: pick("b"), t: pick("tie"), n: press("skip") });
act(next);
