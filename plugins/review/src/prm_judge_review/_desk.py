"""The reviewers' requests. An offer's id names its cases by their tokens, so it keeps a page blind
and still holds after a restart."""

import functools
import secrets
import threading
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from prm_judge.digests import file_version
from prm_judge.plugin import Site
from prm_judge.reviews import LABELS, VOTES, Label
from prm_judge.schema import EvalCase
from prm_judge_review._labels import QUEUES, Labels
from prm_judge_review._rollouts import Rollouts, shared_views
from prm_judge_review._screens import Screens
from prm_judge_review._votes import Votes, pair_of

MAX_REASON, MAX_NAME = 2000, 80
# In these, the earlier labels are on screen.
_CORRECTIONS = ("disputed", "unfair", "case")
Message = dict[str, Any]


class _Cases:
    """A run's cases, which labels and votes don't change."""

    def __init__(self, site: Site) -> None:
        self._run = site.run()
        self._version = self._run_version()
        self.rollouts = Rollouts(self._run, site)
        self.labels = Labels(site, self._run, self.rollouts)

    @functools.cached_property
    def votes(self) -> Votes:
        return Votes(self._run, self.rollouts)

    @property
    def is_stale(self) -> bool:
        return self._version != self._run_version()

    def _run_version(self) -> object:
        files = self._run.root.glob("[!.]*.json*")
        return {path.name: file_version(path) for path in files if path.name not in (LABELS, VOTES)}


class Desk:
    """Each public method answers one request. All but `video` and `presence` need `lock`."""

    def __init__(self, site: Site) -> None:
        self.lock = threading.Lock()
        self._site = site
        self._opened: _Cases | None = None
        self._screens = Screens()
        self._skipped_pairs: Counter[object] = Counter()
        self._skipped: dict[tuple[str, str], set[str]] = defaultdict(set)

    def presence(self, request: Message) -> Message:
        (self._screens.clear if request.get("leave") else self._screens.renew)(_reviewer(request))
        return {}

    def next_pair(self, request: Message) -> Message:
        reviewer, votes = _reviewer(request), self._cases.votes
        if skipped := self._named(_text(request, "skip"), "vote"):
            self._skipped_pairs[pair_of(*(case.key for case in skipped))] += 1
        shown = Counter(self._screens.of_others(reviewer))
        cases = votes.next_pair(reviewer, self._skipped_pairs, shown)
        self._screens.show(reviewer, pair_of(*(case.key for case in cases)))
        same_start = all(case.trial is not None for case in cases)
        offer = self._offer(f"vote.{secrets.token_hex(8)}", cases)
        return offer | {"tally": votes.tally(), "same_start": same_start}

    def vote(self, request: Message) -> Message:
        vote_id, reason = _text(request, "id"), _reason(request)
        winner = _choice(request, "winner", ("a", "b", "tie"))
        if self._cases.votes.has(vote_id, winner, reason):
            return {"saved": False}
        cases = self._offered(vote_id, "vote")
        self._cases.votes.cast(vote_id, cases, winner, reason, _reviewer(request))
        return {"saved": True}

    def next_case(self, request: Message) -> Message:
        reviewer, run = _reviewer(request), self._cases
        queue = _choice({"queue": "sample"} | request, "queue", QUEUES)
        skipped = self._skipped[reviewer, queue]
        skipped.update(case.key for case in self._named(_text(request, "skip"), queue))
        if request.get("revisit"):
            skipped.clear()
        left = run.labels.queue(queue, reviewer)
        unseen = [key for key in left if key not in skipped]
        # A case on someone else's screen is offered last, in case they have left.
        unseen.sort(key=set(self._screens.of_others(reviewer)).__contains__)
        keys = (key for key in unseen if key not in run.rollouts.unplayable)
        key, upcoming = next(filter(run.rollouts.can_play, keys), None), next(keys, None)
        self._screens.show(reviewer, key)
        offer, ahead = (self._case_offer(queue, one) for one in (key, upcoming))
        tally = run.labels.tally() | {"left": len(left), "skipped": len(left) - len(unseen)}
        return offer | {"upcoming": ahead["rollouts"], "tally": tally}

    def chosen_case(self, request: Message) -> Message:
        if (key := _text(request, "key")) not in self._cases.rollouts.cases:
            raise HTTPException(404, "The run has no such case. Open it from the report.")
        offer = self._case_offer("case", key)
        return offer if self._cases.rollouts.can_play(key) else offer | {"rollouts": []}

    def label(self, request: Message) -> Message:
        outcome = _choice(request, "label", ("success", "failure", "unfair", "withdrawn"))
        offer_id, reviewer = _text(request, "id"), _reviewer(request)
        [case], queue = self._offered(offer_id, *QUEUES, "case"), offer_id.partition(".")[0]
        label = Label(
            outcome,
            "chosen",
            waiting=queue == "sample",
            reviewer=reviewer,
            reason=_reason(request) if outcome == "unfair" else "",
            settles=queue in _CORRECTIONS,
        )
        if queue == "unfair":  # or one that stays unfair would be offered for ever
            self._skipped[reviewer, queue].add(case.key)
        return {"saved": self._cases.labels.record(case, label)}

    def video(self, offer_id: str, side: int, view: int) -> Path:
        with self.lock:
            cases, rollouts = self._named(offer_id, "vote", "case", *QUEUES), self._cases.rollouts
        try:
            case, name = cases[side], shared_views(cases)[view]
        except LookupError:
            raise HTTPException(404) from None
        if (file := rollouts.video(case, name)) is None:
            raise HTTPException(404)
        return file

    @property
    def _cases(self) -> _Cases:
        if self._opened is None or self._opened.is_stale:
            self._opened = _Cases(self._site)
        return self._opened

    def _case_offer(self, queue: str, key: str | None) -> Message:
        cases = [self._cases.rollouts.cases[key]] if key else []
        said = self._cases.labels.said_of(*cases) if cases and queue in _CORRECTIONS else {}
        return self._offer(queue, cases) | said

    def _offer(self, kind: str, cases: list[EvalCase]) -> Message:
        if not cases:
            return {"id": None, "tasks": [], "rollouts": []}
        offer_id = ".".join([kind, *(self._cases.rollouts.tokens[case.key] for case in cases)])
        views = range(len(shared_views(cases)))
        return {
            "id": offer_id,
            # Sorted, so that a wording can't be matched to a side.
            "tasks": sorted({case.task for case in cases}),
            "rollouts": [
                [f"review/media/{offer_id}/{side}/{view}" for view in views]
                for side in range(len(cases))
            ],
        }

    def _named(self, offer_id: str, *kinds: str) -> list[EvalCase]:
        kind, *tokens = offer_id.split(".")
        tokens, size = (tokens[1:], 2) if kind == "vote" else (tokens, 1)
        known = self._cases.rollouts.by_token
        is_offer = kind in kinds and len(tokens) == size and all(t in known for t in tokens)
        return [known[token] for token in tokens] if is_offer else []

    def _offered(self, offer_id: str, *kinds: str) -> list[EvalCase]:
        if not (cases := self._named(offer_id, *kinds)):
            raise HTTPException(409, "Not saved: the run no longer has this video. Skip it.")
        return cases


def _reviewer(request: Message) -> str:
    return _text(request, "reviewer").strip()[:MAX_NAME]


def _reason(request: Message) -> str:
    if not 0 < len(reason := _text(request, "reason").strip()) <= MAX_REASON:
        raise HTTPException(400, f"Give a reason, of at most {MAX_REASON:,} characters.")
    return reason


def _text(request: Message, field: str) -> str:
    value = request.get(field, "")
    if not isinstance(value, str):
        raise HTTPException(400, f"{field} must be text.")
    return value.encode(errors="replace").decode()


def _choice(request: Message, field: str, choices: tuple[str, ...]) -> Any:
    if (value := _text(request, field)) not in choices:
        raise HTTPException(400, f"{field} must be one of {', '.join(choices)}.")
    return value
