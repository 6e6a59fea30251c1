import { byId, count, say } from "./elements.js";
import { answeredBefore, connect, memory, remember, rememberAnswer, showOffer } from "./page.js";
import { act, post } from "./requests.js";

const ballot = byId("ballot");
const answer = () => ({ winner: ballot.winner.value, reason: byId("reason").value });
const keepDraft = () => remember({ draft: { ...offer, ...answer() } });
let offer;

function notes({ tally, id, same_start }) {
  return [
    id && !same_start && "These rollouts have no trial, so they may start from different states.",
    id && tally.compared === tally.pairs && "Every pair has a vote. Further votes repeat pairs.",
    tally.unplayable && `Left out for want of a playable video: ${count(tally.unplayable, "case")}.`,
  ];
}

async function show(shown) {
  offer = shown;
  const { votes, compared, pairs } = offer.tally;
  say("tally", `${count(votes, "vote")} · ${compared} of ${count(pairs, "pair")} compared`);
  say("note", notes(offer).filter(Boolean).join(" "));
  ballot.reset();
  ballot.winner.value = offer.winner;
  await showOffer(offer, ["A", "B"]);
  if (offer.id) return;
  const lack = "Nothing to compare. A vote needs local videos of two policies with the same benchmark, task and trial.";
  say("done", pairs ? "You have voted on every pair." : lack);
}

async function next(fields) {
  const drawn = await post("vote/next", fields);
  remember({ draft: null });
  await show(drawn);
}

const pick = (winner) => () => {
  if (!offer?.id) return;
  ballot.winner.value = winner;
  byId("reason").focus();
  keepDraft();
};

ballot.oninput = keepDraft;
ballot.onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    const given = answer();
    await post("vote", { id: offer.id, ...given });
    rememberAnswer({ ...offer, ...given });
    await next();
  });
};
for (const radio of ballot.winner) {
  // Only after a real click: arrow keys move between the choices.
  radio.parentElement.onclick = (event) => event.detail && setTimeout(pick(radio.value));
}
byId("skip").onclick = () => act(() => next({ skip: offer.id }));
byId("back").onclick = () => act(() => show(answeredBefore(offer)));
connect({ a: pick("a"), b: pick("b"), t: pick("tie") });
act(() => (memory.draft ? show(memory.draft) : next()));
