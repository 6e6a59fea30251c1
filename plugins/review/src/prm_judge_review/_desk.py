"""The reviewers' requests. A page knows an offer only by a random id, which keeps it blind."""

from __future__ import annotations

import functools
import secrets
import threading
from pathlib import Path
from typing import Any, Literal

import attrs
from starlette.exceptions import HTTPException

from prm_judge.plugin import Site
from prm_judge.results import Run
from prm_judge.reviews import Label
from prm_judge.schema import EvalCase
from prm_judge_review._labels import Labels
from prm_judge_review._rollouts import Rollouts, shared_views
from prm_judge_review._votes import Votes

MAX_REASON = 2000
_MAX_OFFERS = 10_000
_Kind = Literal["vote", "drawn", "chosen"]
Message = dict[str, Any]


@attrs.frozen
class _Offer:
    kind: _Kind
    cases: list[EvalCase]


class Desk:
    """Each public method but `video` answers one request, and is called with `lock` held."""

    def __init__(self, site: Site) -> None:
        self.lock = threading.Lock()
        self._site = site
        self._offers: dict[str, _Offer] = {}

    @functools.cached_property
    def _run(self) -> Run:
        # Once is enough: votes and labels change the figures, never the cases.
        return self._site.run()

    @functools.cached_property
    def _rollouts(self) -> Rollouts:
        return Rollouts(self._run, self._site)

    @functools.cached_property
    def _votes(self) -> Votes:
        return Votes(self._run, self._rollouts)

    @functools.cached_property
    def _labels(self) -> Labels:
        return Labels(self._run, self._rollouts)

    def next_pair(self, request: Message) -> Message:
        if skipped := self._offers.get(_text(request, "skip")):
            self._votes.skip(skipped.cases)
        cases, tally = self._votes.next_pair(_text(request, "reviewer"))
        same_start = all(case.trial is not None for case in cases)
        return self._offer("vote", cases) | {"tally": tally, "same_start": same_start}

    def vote(self, request: Message) -> Message:
        vote_id = _text(request, "id")
        winner = _choice(request, "winner", ("a", "b", "tie"))
        if not 0 < len(reason := _text(request, "reason").strip()) <= MAX_REASON:
            raise HTTPException(400, f"Give a reason, of at most {MAX_REASON:,} characters.")
        if vote_id and self._votes.has_vote(vote_id):
            return {"saved": False}
        self._votes.cast(
            vote_id,
            self._offered(vote_id, "vote").cases,
            winner,
            reason,
            _text(request, "reviewer"),
        )
        return {"saved": True}

    def next_case(self, request: Message) -> Message:
        reviewer = _text(request, "reviewer")
        if skipped := self._offers.get(_text(request, "skip")):
            self._labels.skip(reviewer, skipped.cases[0])
        if request.get("revisit"):
            self._labels.revisit_skipped(reviewer)
        if request.get("unsure"):
            cases, tally = self._labels.next_unsure(reviewer)
            return self._offer("chosen", cases) | {"tally": tally}
        cases, tally = self._labels.next_case(reviewer)
        return self._offer("drawn", cases) | {"tally": tally}

    def chosen_case(self, request: Message) -> Message:
        case = self._rollouts.cases.get(_text(request, "key"))
        if case is None:
            raise HTTPException(404, "The run has no such case. Open it from the report.")
        offer = self._offer("chosen", [case]) | {"label": self._labels.label_of(case)}
        return offer if self._rollouts.can_play(case.key) else offer | {"rollouts": []}

    def label(self, request: Message) -> Message:
        outcome = _choice(request, "label", ("success", "failure"))
        offer = self._offered(_text(request, "id"), "drawn", "chosen")
        label = Label(outcome, "chosen", offer.kind == "drawn", _text(request, "reviewer"))
        return {"saved": self._labels.record(offer.cases[0], label)}

    def video(self, offer_id: str, side: int, view: int) -> Path:
        try:
            cases = self._offers[offer_id].cases
            case, name = cases[side], shared_views(cases)[view]
        except LookupError:
            raise HTTPException(404) from None
        if (file := self._rollouts.video(case, name)) is None:
            raise HTTPException(404)
        return file

    def _offer(self, kind: _Kind, cases: list[EvalCase]) -> Message:
        if not cases:
            return {"id": None, "tasks": [], "rollouts": []}
        offer_id = secrets.token_hex(16)
        self._offers[offer_id] = _Offer(kind, cases)
        if len(self._offers) > _MAX_OFFERS:
            del self._offers[next(iter(self._offers))]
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

    def _offered(self, offer_id: str, *kinds: _Kind) -> _Offer:
        offer = self._offers.get(offer_id)
        if offer is None or offer.kind not in kinds:
            raise HTTPException(409, "Not saved: this page is out of date. Reload it.")
        return offer


def _text(request: Message, field: str) -> str:
    value = request.get(field, "")
    if not isinstance(value, str):
        raise HTTPException(400, f"{field} must be text.")
    return value.encode(errors="replace").decode()


def _choice(request: Message, field: str, choices: tuple[str, ...]) -> Any:
    if (value := _text(request, field)) not in choices:
        raise HTTPException(400, f"{field} must be one of {', '.join(choices)}.")
    return value
