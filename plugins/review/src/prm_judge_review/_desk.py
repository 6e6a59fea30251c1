"""The reviewers' requests. An offer's id names its cases by their tokens, so it keeps a page blind
and still holds after a restart."""

import contextlib
import functools
import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
from starlette.exceptions import HTTPException

from prm_judge.marks import MARK_FIELDS, NO_MARKS, Marks
from prm_judge.plugin import Site
from prm_judge.reviews import Label
from prm_judge.schema import Clip, EvalCase
from prm_judge_review._answers import parse_answer
from prm_judge_review._clock import has_clock
from prm_judge_review._http import Message, printable
from prm_judge_review._incomplete import is_timed
from prm_judge_review._labels import QUEUES, Labels
from prm_judge_review._opinions import Opinion, Reviewer
from prm_judge_review._rollouts import Rollouts, shared_views
from prm_judge_review._screens import Screens
from prm_judge_review._stages import has_own_rubric, save_rubric
from prm_judge_review._unmoved import why_unmoved
from prm_judge_review._votes import Votes, pair_of

MAX_REASON, MAX_NAME = 2000, 80
# In these, the earlier labels are on screen.
_CORRECTIONS = ("disputed", "unfair", "incomplete", "doubted", "case")


class _Cases:
    """A run's cases, which labels and votes don't change."""

    def __init__(self, site: Site, *, wait: bool = False) -> None:
        self.edition = site.edition()
        self.run = site.run(wait=wait)
        self.rollouts = Rollouts(self.run, site)
        self.labels = Labels(site, self.run, self.rollouts)

    @functools.cached_property
    def votes(self) -> Votes:
        return Votes(self.run, self.rollouts)


class Desk:
    """Each public method answers one request. All but `video`, `presence` and `correct` need
    `lock`. Only `stages` and `correct` wait for the run's analysis."""

    def __init__(self, site: Site) -> None:
        self.lock = threading.Lock()
        self._site = site
        self._opened: _Cases | None = None
        self._screens = Screens()
        self._skipped_pairs: Counter[object] = Counter()
        self._skipped: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._told_of: dict[tuple[str, str], tuple[str, Opinion]] = {}

    def presence(self, request: Message) -> Message:
        who = _reviewer(request).earliest_name
        (self._screens.clear if request.get("leave") else self._screens.renew)(who)
        return {}

    def next_pair(self, request: Message) -> Message:
        reviewer, votes = _reviewer(request), self._cases.votes
        if skipped := self._named(_text(request, "skip"), "vote"):
            self._skipped_pairs[pair_of(*(case.key for case in skipped))] += 1
        shown = Counter(self._screens.of_others(reviewer.earliest_name))
        cases = votes.next_pair(reviewer, self._skipped_pairs, shown)
        self._screens.show(reviewer.earliest_name, pair_of(*(case.key for case in cases)))
        same_start = all(case.trial is not None for case in cases)
        offer = self._offer(f"vote.{secrets.token_hex(8)}", cases)
        return offer | {"tally": votes.tally(), "same_start": same_start}

    def vote(self, request: Message) -> Message:
        vote_id, reason = _text(request, "id"), _reason(request)
        winner = _choice(request, "winner", ("a", "b", "tie"))
        cases = self._offered(vote_id, "vote")
        if not all(self._cases.rollouts.can_play(case.key) for case in cases):
            raise HTTPException(409, "Not saved: a video of this pair can't be played. Skip it.")
        return {"saved": self._cases.votes.cast(vote_id, cases, winner, reason, _reviewer(request))}

    def next_case(self, request: Message) -> Message:
        reviewer, run = _reviewer(request), self._cases
        queue = _choice({"queue": "sample"} | request, "queue", QUEUES)
        skipped = self._skipped[reviewer.earliest_name, queue]
        skipped.update(case.key for case in self._named(_text(request, "skip"), queue))
        if request.get("revisit"):
            skipped.clear()
        left = run.labels.queue(queue, reviewer)
        unseen = [key for key in left if key not in skipped]
        # A case on someone else's screen is offered last, in case they have left.
        unseen.sort(key=set(self._screens.of_others(reviewer.earliest_name)).__contains__)
        keys = (key for key in unseen if key not in run.rollouts.unplayable)
        key, upcoming = next(filter(run.rollouts.can_play, keys), None), next(keys, None)
        self._screens.show(reviewer.earliest_name, key)
        offer = self._case_offer(queue, key)
        ahead = self._offer(queue, [run.rollouts.cases[upcoming]] if upcoming else [])
        tally = run.labels.tally() | {"left": len(left), "skipped": len(left) - len(unseen)}
        return offer | {"upcoming": ahead["rollouts"], "tally": tally}

    def chosen_case(self, request: Message) -> Message:
        if (key := _text(request, "key")) not in self._cases.rollouts.cases:
            raise HTTPException(404, "The run has no such rollout. Open it from the report.")
        offer = self._case_offer("case", key)
        return offer if self._cases.rollouts.can_play(key) else offer | {"rollouts": []}

    def label(self, request: Message) -> Message:
        offer_id, reviewer = _text(request, "id"), _reviewer(request)
        [case], queue = self._offered(offer_id, *QUEUES, "case"), offer_id.partition(".")[0]
        with _refusing_bad_input():
            outcome, marks = self._answer(request, case)
            label = Label(
                outcome,
                "chosen",
                waiting=queue == "sample",
                reviewer=reviewer.name,
                formerly=reviewer.formerly,
                only_own=outcome == "withdrawn",
                settles=queue in _CORRECTIONS,
                **attrs.asdict(marks),
            )
            self._tell_before_overruling(case, label)
            is_saved = self._cases.labels.record(case, label, _seen(request))
        if queue in ("unfair", "incomplete"):  # or one that stays so would be offered for ever
            self._skipped[reviewer.earliest_name, queue].add(case.key)
        return {"saved": is_saved}

    def correct(self, request: Message) -> Message:
        """A label from the report, which names the case by its `key`."""
        before = self._site.run()
        with self.lock:
            self.label(request | {"id": self.chosen_case(request)["id"]})
        if request.get("label") == "withdrawn":
            return {"note": ""}
        return {"note": why_unmoved(request["key"], before, self._site.run())}

    def name_group(self, request: Message) -> Message:
        """`cases` has the reason that the report shows for each, by key."""
        seen, cases = request.get("cases"), self._cases
        if not isinstance(seen, dict) or not all(isinstance(one, str) for one in seen.values()):
            raise HTTPException(400, "cases must give each rollout's present reason, by its key.")
        reason = "" if request.get("withdraw") is True else _reason(request)
        if not seen.keys() <= cases.rollouts.cases.keys():
            raise HTTPException(404, "Not saved: the run has no such rollout. Reload the page.")
        with _refusing_bad_input():
            return {"saved": cases.labels.name_group(seen, reason, _reviewer(request).name)}

    def form(self, request: Message) -> Message:
        """What may be said of an earlier offer's case, as that is now."""
        return self._form(*self._offered(_text(request, "id"), *QUEUES, "case"))

    def stages(self, request: Message) -> Message:
        [case], cases = self._offered(_text(request, "id"), *QUEUES, "case"), self._cases
        task = case.task_name if _choice(request, "scope", ("all", "task")) == "task" else ""
        everything = list(cases.rollouts.cases.values())
        with _refusing_bad_input():
            save_rubric(cases.run.root, everything, _text(request, "stages"), task)
        self._opened = _Cases(self._site, wait=True)
        return self._form(case)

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
        if self._opened is None or self._opened.edition != self._site.edition():
            self._opened = _Cases(self._site)
        return self._opened

    def _tell_before_overruling(self, case: EvalCase, label: Label) -> None:
        if not (settled := self._cases.labels.overruled_by(case.key, label)):
            return
        name, opinion = news = settled.reviewer or "Someone", Opinion.of(settled)
        if self._told_of.get((label.reviewer, case.key)) != news:
            self._told_of[label.reviewer, case.key] = news
            raise HTTPException(
                409,
                f"Not saved: {name} has settled this as {opinion}. Answer again to overrule that.",
            )

    def _case_offer(self, queue: str, key: str | None) -> Message:
        cases = [self._cases.rollouts.cases[key]] if key else []
        said = self._cases.labels.said_of(*cases) if cases and queue in _CORRECTIONS else {}
        return self._offer(queue, cases) | said | (self._form(*cases) if cases else {})

    def _form(self, case: EvalCase) -> Message:
        cases = self._cases
        rubric = cases.run.rubrics.of(case)
        return {
            "stages": rubric.stages,
            "rubric": str(rubric) if rubric else "",
            "scope": "task" if has_own_rubric(cases.run.rubrics, case) else "all",
            "reasons": cases.labels.reasons(),
            "is_timed": is_timed(cases.run),
            "has_clock": has_clock(self._main_clip(case)),
        }

    def _answer(self, request: Message, case: EvalCase) -> tuple[Any, Marks]:
        match request.get("label"):
            case "unfair":
                return "unfair", Marks(reason=_reason(request))
            case "withdrawn":
                return "withdrawn", NO_MARKS
        return parse_answer(request, self._cases.run.rubrics.of(case), self._main_clip(case))

    def _main_clip(self, case: EvalCase) -> Clip | None:
        is_shown = self._cases.rollouts.can_play(case.key)
        return case.clip(shared_views([case])[0]) if is_shown else None

    def _offer(self, kind: str, cases: list[EvalCase]) -> Message:
        if not cases:
            return {"id": None, "tasks": [], "rollouts": []}
        offer_id = ".".join([kind, *(self._cases.rollouts.tokens[case.key] for case in cases)])
        views = range(len(shared_views(cases)))
        return {
            "id": offer_id,
            # Sorted, so that a wording can't be matched to a side.
            "tasks": sorted({self._cases.rollouts.instruction(case) for case in cases} - {""}),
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


@contextlib.contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        message = f"Not saved: {str(error).removesuffix('.')}."
        raise HTTPException(400, printable(message)) from None


def _seen(request: Message) -> list[str]:
    if not isinstance(seen := request.get("seen", []), list):
        raise HTTPException(400, "seen must be a list.")
    return [field for field in MARK_FIELDS if field in seen]


def _reviewer(request: Message) -> Reviewer:
    return Reviewer(
        *(_text(request, field).strip()[:MAX_NAME] for field in ("reviewer", "formerly"))
    )


def _reason(request: Message) -> str:
    if not 0 < len(reason := _text(request, "reason").strip()) <= MAX_REASON:
        raise HTTPException(400, f"Give a reason, of at most {MAX_REASON:,} characters.")
    return reason


def _text(request: Message, field: str) -> str:
    value = request.get(field, "")
    if not isinstance(value, str):
        raise HTTPException(400, f"{field} must be text.")
    return printable(value)


def _choice(request: Message, field: str, choices: tuple[str, ...]) -> Any:
    if (value := _text(request, field)) not in choices:
        raise HTTPException(400, f"{field} must be one of {', '.join(choices)}.")
    return value
